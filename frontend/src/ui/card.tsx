import type { ComponentChildren } from "preact";

interface CardProps {
  title: string;
  /** What it shows, in a few words. */
  note?: ComponentChildren;
  /** Controls or a legend, opposite the title. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, aside, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <p class="note">{note}</p>}
        {aside && <div class="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}
