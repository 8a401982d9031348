import { formatDuration, formatSpeedUp } from "../../base/format";
import { ratio } from "../../base/numbers";
import type { Profile } from "../../data/source";
import { useQuery } from "../../data/use-query";
import { go, numbersIn, usePlace } from "../../state/place";
import { Bar } from "../../ui/bars";
import { Card } from "../../ui/card";
import { Empty, Failure } from "../../ui/messages";
import { FindingCard, qualifier } from "./finding-card";

function Forecast({ profile, ticked }: { profile: Profile; ticked: number[] }) {
  const { source, scope, overview } = profile;
  const query = useQuery(() => source.forecast(scope, ticked), [scope, ticked, overview.steps]);
  if (query.error) return <Failure error={query.error} retry={query.retry} />;
  const forecast = query.data;
  const nowMs = forecast ? forecast.step_ms + forecast.gain_ms : 0;
  const left = forecast ? ratio(forecast.step_ms, nowMs) : 1;
  return (
    <output class="forecast" aria-label="Forecast" aria-busy={query.loading}>
      {forecast ? (
        <span>
          With {ticked.length === 1 ? "this" : `these ${ticked.length}`} fixed, a step would take{" "}
          {qualifier(forecast)}
          <b>{formatDuration(forecast.step_ms)}</b>, not {formatDuration(nowMs)}
        </span>
      ) : (
        <span>Replaying the steps…</span>
      )}
      <Bar segments={[{ share: left, colour: "var(--good)" }]} />
      <b class="speed-up">{forecast && formatSpeedUp(ratio(1, left))}</b>
    </output>
  );
}

export function Findings({ profile }: { profile: Profile }) {
  const { findings } = profile.report;
  const { fix } = usePlace();
  const combines = !profile.source.saved;
  const ticked = combines ? numbersIn(fix, ",").filter((index) => findings[index]) : [];
  const toggle = (index: number) => {
    const others = ticked.filter((each) => each !== index);
    const next = ticked.includes(index) ? others : [...others, index];
    go({ fix: next.sort((a, b) => a - b).join(",") });
  };
  return (
    <Card
      title="Findings"
      note={combines && findings.length > 0 && "Tick some to see a step with them fixed together"}
    >
      {findings.length === 0 && (
        <Empty
          title="Nothing stands out"
          advice="No call path holds up 2% of a step. The breakdown shows where the time goes."
        />
      )}
      {findings.map((finding, index) => (
        <FindingCard
          key={`${finding.rank} ${finding.category} ${finding.culprit}`}
          profile={profile}
          finding={finding}
          index={index}
          ticked={ticked.includes(index)}
          onToggle={combines ? () => toggle(index) : undefined}
        />
      ))}
      {ticked.length > 0 && <Forecast profile={profile} ticked={ticked} />}
    </Card>
  );
}
