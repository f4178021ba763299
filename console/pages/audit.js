import { get } from "../api.js";
import { html } from "../dom.js";
import { count, words } from "../format.js";
import { action, copyable, dialog } from "../parts/actions.js";
import { timeline } from "../parts/timeline.js";
import { heading } from "../parts/widgets.js";

async function verify() {
  const { intact, records, head, problem } = await get("/audit/verify");
  if (!intact) return dialog("The trail has been altered", html("p", { class: "bad" }, problem));
  dialog("The trail is intact", [
    html("p", {}, `The chain holds over ${count(records, "record")}. Keep its head elsewhere, to check against later.`),
    head && copyable("Head", head),
  ]);
}

/** @param {import("../view.js").View} view */
function open(view) {
  const draw = timeline(view);
  view.start(async () => {
    const outcome = view.parameter("outcome");
    return [
      heading("Audit trail", "What was run, written, reached and refused.",
        outcome && action(`Only ${words(outcome)} ✕`, () => view.choose("outcome", "")),
        view.me.role === "owner" && action("Verify", verify)),
      html("div", { class: "page" }, await draw(null)),
    ];
  }, 3);
}

/** @type {import("../types").Page} */
export const page = { name: "audit", title: "Audit trail", icon: "list", roles: ["owner", "full"], open };
