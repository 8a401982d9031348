export interface Figure {
  label: string;
  /** Formatted, with any unit after a space. */
  value: string;
  hint?: string;
}

/** A row of headline numbers. Those that do not apply may be given as false. */
export function Figures({ figures }: { figures: (Figure | false | undefined)[] }) {
  return (
    <dl class="figures">
      {figures.map((figure) => {
        if (!figure) return null;
        const [number, ...unit] = figure.value.split(" ");
        return (
          <div key={figure.label} title={figure.hint}>
            <dt>{figure.label}</dt>
            <dd>
              {number}
              {unit.length > 0 && <small> {unit.join(" ")}</small>}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
