// The protos' messages, which `npm run generate` writes. Bundling does not need them.
export type * from "../../generated/protos/diff";
export type * from "../../generated/protos/report";
export type * from "../../generated/protos/view";
