import { render } from "preact";
import { App } from "./app/app";
import { TopBar } from "./app/top-bar";
import { server } from "./data/server";
import { embeddedSnapshot, snapshotSource } from "./data/snapshot";
import { DiffPage } from "./pages/diff/diff-page";

const snapshot = embeddedSnapshot();
const root = document.body.appendChild(document.createElement("div"));
root.className = "app";

if (snapshot?.diff) {
  document.title = "Diff · stepscope";
  render([<TopBar key="bar" />, <DiffPage key="page" diff={snapshot.diff} />], root);
} else {
  render(<App source={snapshot ? snapshotSource(snapshot) : server} />, root);
}
