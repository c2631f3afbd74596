// The server's LLM.

/** @import { Json, Page } from "../api.js" */
import { given } from "../api.js";
import { action, button, done, field, form } from "../controls.js";
import { when } from "../time.js";
import { alert, badge, card, h, header, row } from "../ui.js";

/** @param {Page} page */
export async function llm(page) {
  const [now, stats] = await Promise.all([
    page.call("get_llm"),
    page.project && page.call("stats").catch(() => /** @type {null} */ (null)),
  ]);
  const hint = now.has_key ? "One is saved. Enter it again if you change the endpoint." : "None is saved.";
  const fields = [
    field("Endpoint", "url", now.url, {
      type: "url",
      size: "wide",
      hint: "It ends in /v1. Empty switches the LLM off.",
    }),
    field("Model", "model", now.model, { hint: "As the endpoint names it." }),
    field("API key", "api_key", "", { type: "password", autocomplete: "off", size: "full", hint }),
    field("The endpoint has no JSON mode", "disable_json_mode", now.disable_json_mode),
  ];
  const outcome = h("p", { role: "status" });
  const test = async () => {
    outcome.textContent = "Asking…";
    const reply = await page.call("test_llm");
    outcome.replaceChildren(
      badge(reply.ok ? "works" : "failed", reply.ok ? "good" : "bad"),
      " ",
      reply.error || reply.model || "",
    );
  };
  const save = (/** @type {Json} */ values) =>
    page.call("set_llm", given(values)).then(() => done("The LLM settings are saved."));
  const withoutKey = { url: now.url, model: now.model, disable_json_mode: now.disable_json_mode, api_key: "" };
  const remove = action(
    "Remove the saved key",
    () => page.call("set_llm", withoutKey).then(() => "The key is removed."),
    { tone: "danger" },
  );
  const settings = now.from_environment
    ? h("p", `The environment sets it: ${[now.url || "a local command", now.model].filter(Boolean).join(", ")}.`)
    : [form(fields, "Save", save), now.has_key && row(remove)];
  return [
    header("LLM", "Optional. Without one, summaries are extracted."),
    stats?.llm.state === "failing" && alert(`It has been failing since ${when(stats.llm.since)}: ${stats.llm.error}`),
    now.key_error && alert(now.key_error),
    card(null, settings),
    card("Connection", row(button("Test the saved settings", test)), outcome),
  ];
}
