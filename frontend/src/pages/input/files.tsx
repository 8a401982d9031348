import { formatBytes, formatCount, formatDuration, formatShare } from "../../base/format";
import { ratio } from "../../base/numbers";
import { lookUp } from "../../base/text";
import { SeriesCards } from "../../charts/line-chart";
import type { Profile } from "../../data/source";
import type { Report_Counts, Report_Io, Report_Io_Flow, Series } from "../../data/types";
import { go, usePlace } from "../../state/place";
import { Card } from "../../ui/card";
import { Choice, Search } from "../../ui/controls";
import { Figures } from "../../ui/figures";
import { Prose } from "../../ui/messages";
import { Table } from "../../ui/table";

interface Row {
  name: string;
  counts: Report_Counts;
}

function bandwidthOf({ bandwidth }: Report_Io): Series[] {
  const line = (subject: string, bytes: (flow: Report_Io_Flow) => number): Series => ({
    name: "Bandwidth",
    subject,
    unit: "bytes/s",
    by_step: false,
    x: bandwidth.map((flow) => (flow.start_ms + flow.duration_ms / 2) / 1e3),
    y: bandwidth.map((flow) => ratio(bytes(flow), flow.duration_ms / 1e3)),
  });
  const lines = [line("read", (f) => f.read_bytes), line("written", (f) => f.write_bytes)];
  return lines.filter(({ y }) => y.some((rate) => rate > 0));
}

/** As in the terminal: the epoch in which most was read, among workers and among ranks. */
function largestSharing({ sharing }: Report_Io) {
  const sorted = [...sharing].sort((a, b) => b.distinct_bytes - a.distinct_bytes);
  return ["workers", "ranks"].flatMap((among) => sorted.find((row) => row.among === among) ?? []);
}

function Totals({ io, data }: { io: Report_Io; data: Report_Counts }) {
  const cached = io.page_cache_share;
  const time = (label: string, ms: number) => ms > 0 && { label, value: formatDuration(ms) };
  return (
    <Card title="Data files" note="over the whole run">
      <Figures
        figures={[
          { label: "Files", value: formatCount(io.files) },
          { label: "Read", value: formatBytes(data.read_bytes) },
          data.read_calls > 0 && {
            label: "Mean read",
            value: formatBytes(data.read_bytes / data.read_calls),
          },
          data.write_bytes > 0 && { label: "Written", value: formatBytes(data.write_bytes) },
          cached !== undefined && { label: "Cached, at least", value: formatShare(cached) },
          time("Exposed a step", io.exposed_ms_per_step),
          time("Hidden a step", io.hidden_ms_per_step),
          time("Network wait a step", io.network_exposed_ms_per_step),
        ]}
      />
      {largestSharing(io).map(({ epoch, among, readers, verdict, distinct_bytes, copies }) => (
        <p key={among} class="footnote">
          {epoch > 0 ? `In epoch ${epoch}` : "In this run"}, among {formatCount(readers)} {among}:{" "}
          <b>{verdict}</b>. {formatBytes(distinct_bytes)} were read {copies.toFixed(1)} times.
        </p>
      ))}
    </Card>
  );
}

function CountsTable({ profile: { report, view }, io }: { profile: Profile; io: Report_Io }) {
  const { table, q } = usePlace();
  const named = (name: string, counts?: Report_Counts): Row[] => (counts ? [{ name, counts }] : []);
  const tables = [
    { value: "files", text: "Files", rows: report.files.flatMap((f) => named(f.path, f)) },
    {
      value: "directories",
      text: "Directories",
      rows: io.directories.flatMap((d) => named(d.path, d.counts)),
    },
    {
      value: "extensions",
      text: "Extensions",
      rows: io.extensions.flatMap((e) => named(e.name, e.counts)),
    },
    {
      value: "peers",
      text: "Network peers",
      rows: io.peers.flatMap((p) => named(p.name, p.counts)),
    },
  ].filter(({ rows }) => rows.length > 0);
  const shown = tables.find(({ value }) => value === table) ?? tables[0];
  if (!shown) return null;
  return (
    <section class="card" aria-label={shown.text}>
      <header>
        <Choice
          label="Table"
          options={tables}
          value={shown.value}
          onChange={(to) => go({ table: to })}
        />
        <div class="aside">
          <Search label="Search by name" />
        </div>
      </header>
      <Table
        key={shown.value}
        id={shown.value}
        rows={shown.rows}
        query={q}
        sortedBy="Time"
        omitted={lookUp(view.omitted_rows, shown.value)}
        columns={[
          { title: "Name", value: (row) => row.name },
          { title: "Opens", value: (row) => row.counts.opens, format: formatCount },
          { title: "Reads", value: (row) => row.counts.read_calls, format: formatCount },
          { title: "Read", value: (row) => row.counts.read_bytes, format: formatBytes },
          { title: "Written", value: (row) => row.counts.write_bytes, format: formatBytes },
          {
            title: "Time",
            value: ({ counts }) => counts.read_ms + counts.write_ms + counts.other_ms,
            format: formatDuration,
            bar: "var(--input)",
          },
        ]}
      />
    </section>
  );
}

export function Files({ profile }: { profile: Profile }) {
  const { io } = profile.report;
  if (!io?.data || io.files + io.peers.length === 0) {
    const why = profile.run.imported_from
      ? "This trace holds no file calls. `stepscope run` counts them all."
      : "The job read and wrote no data files.";
    return (
      <p class="footnote">
        <Prose text={why} />
      </p>
    );
  }
  return (
    <>
      <Totals io={io} data={io.data} />
      {io.bandwidth.length > 1 && <SeriesCards series={bandwidthOf(io)} />}
      <CountsTable profile={profile} io={io} />
    </>
  );
}
