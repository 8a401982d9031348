import { formatDuration, formatShare } from "../../base/format";
import { ratio, sum } from "../../base/numbers";
import { SeriesCards } from "../../charts/line-chart";
import type { Profile } from "../../data/source";
import { useActivity } from "../../data/use-query";
import { Headline } from "../../ui/figures";
import { Answered, Empty, Warnings } from "../../ui/messages";
import { Files } from "./files";
import { Loaders, Stages, Workers } from "./pipeline";

const NO_LOADER =
  "stepscope follows PyTorch's DataLoader and tf.data. If your batches come from something " +
  "else, the Host page shows what making them costs a step.";

function InputHeadline({ profile: { report, overview } }: { profile: Profile }) {
  const exposedMs = sum(report.loaders.map((loader) => loader.exposed_ms_per_step));
  const hiddenMs = sum(report.loaders.map((loader) => loader.hidden_ms_per_step));
  const share = formatShare(ratio(exposedMs, overview.mean_ms));
  return (
    <Headline
      text={`The loop waits for its loaders for ${share} of a step.`}
      figures={[
        { label: "Mean step", value: formatDuration(overview.mean_ms) },
        { label: "Exposed", value: formatDuration(exposedMs) },
        hiddenMs > 0 && { label: "Hidden", value: formatDuration(hiddenMs) },
      ]}
    />
  );
}

export function InputPage({ profile }: { profile: Profile }) {
  const { loaders, pipeline } = profile.report;
  const loads = loaders.length > 0;
  const activity = useActivity(profile, loads);
  return (
    <>
      {loads ? (
        <>
          <InputHeadline profile={profile} />
          <Loaders loaders={loaders} />
        </>
      ) : (
        <Empty title="No loader was seen" advice={NO_LOADER} />
      )}
      {pipeline.length > 0 && <Stages stages={pipeline} />}
      {loads && (
        <Answered query={activity}>
          {(data) => (
            <>
              <Warnings warnings={data.warnings} />
              <div class="tiles">
                {data.workers.length > 0 && <Workers activity={data} />}
                <SeriesCards series={data.ready_batches} />
              </div>
            </>
          )}
        </Answered>
      )}
      <Files profile={profile} />
    </>
  );
}
