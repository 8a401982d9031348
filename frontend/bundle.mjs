// Bundles the page into one HTML file that fetches nothing: node bundle.mjs OUT.html
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, join, resolve } from "node:path";

// Not import.meta.url, which follows the symlinks of Bazel's sandbox out of it.
const root = dirname(resolve(process.argv[1]));
const nodePaths = (process.env.NODE_PATH || join(root, "node_modules"))
  .split(delimiter)
  .map((path) => resolve(path));
const require = createRequire(join(root, "bundle.mjs"));
const find = (name) => require.resolve(name, { paths: nodePaths });

const LIBRARIES = ["preact", "uplot"];

function bundle(entry) {
  const { outputFiles } = require(find("esbuild")).buildSync({
    absWorkingDir: root,
    entryPoints: [entry],
    nodePaths,
    preserveSymlinks: true,
    bundle: true,
    minify: true,
    write: false,
    target: ["chrome111", "firefox121", "safari16.4"],
    tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact" } },
  });
  return outputFiles[0].text.trim();
}

function notice(library) {
  const manifest = find(`${library}/package.json`);
  const { version } = JSON.parse(readFileSync(manifest, "utf8"));
  return `${library} ${version}\n\n${readFileSync(join(dirname(manifest), "LICENSE"), "utf8")}`;
}

function page() {
  const script = bundle("src/main.tsx");
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${createHash("sha256").update(script).digest("base64")}'`,
    "connect-src 'self'",
    "img-src data:",
    "style-src 'unsafe-inline'",
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; ");
  const icon = readFileSync(join(root, "src/icon.svg")).toString("base64");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>stepscope</title>
<link rel="icon" href="data:image/svg+xml;base64,${icon}">
<style>${bundle("src/styles/index.css")}</style>
</head>
<body>
<noscript>This page needs JavaScript. "stepscope report" prints the same report as text.</noscript>
<script type="application/json" id="snapshot"></script>
<script>${script}</script>
<!-- This page includes these libraries.

${LIBRARIES.map(notice).join("\n")}-->
</body>
</html>
`;
}

if (process.argv.length !== 3) {
  console.error("usage: node bundle.mjs OUT.html");
  process.exit(2);
}
writeFileSync(process.argv[2], page());
