import type { ComponentChildren } from "preact";
import { capitalised } from "../base/text";
import type { Query } from "../data/use-query";
import { Icon } from "./icon";

/** Text in which `backticks` mark code, as in the report's advice and warnings. */
export function Prose({ text }: { text: string }) {
  const pieces = text.split(/`([^`]+)`/);
  return <>{pieces.map((piece, i) => (i % 2 ? <code key={i}>{piece}</code> : piece))}</>;
}

export function Warnings({ warnings }: { warnings: string[] }) {
  if (warnings.length === 0) return null;
  return (
    <ul class="warnings" aria-label="Warnings">
      {warnings.map((warning) => (
        <li key={warning}>
          <Icon name="warning" />
          <span>
            <Prose text={capitalised(warning)} />
          </span>
        </li>
      ))}
    </ul>
  );
}

interface EmptyProps {
  title: string;
  /** What to do about it. */
  advice: string;
}

export function Empty({ title, advice }: EmptyProps) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      <p>
        <Prose text={advice} />
      </p>
    </div>
  );
}

interface FailureProps {
  error: string;
  retry?(): void;
  children?: ComponentChildren;
}

export function Failure({ error, retry, children }: FailureProps) {
  return (
    <div class="failure" role="alert">
      <Icon name="warning" />
      <span>
        <Prose text={capitalised(error)} />
      </span>
      {children}
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

interface AnsweredProps<T> {
  query: Query<T>;
  children(data: T): ComponentChildren;
}

/** Shows what a query gave, or that it failed or is still awaited. */
export function Answered<T>({ query, children }: AnsweredProps<T>) {
  if (query.error) return <Failure error={query.error} retry={query.retry} />;
  if (query.data !== undefined) return <>{children(query.data)}</>;
  return (
    <p class="loading" aria-busy="true">
      Reading events…
    </p>
  );
}
