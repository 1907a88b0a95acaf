// The box that reads one person and shows which step answered.

import { get } from "./client.js";
import { highlight } from "./sequence.js";
import { $, duration, setText } from "./view.js";

const sources = { memory: "memory", redis: "Redis", filter: "the Bloom filter", database: "the database" };

let latest; // so that a slow answer doesn't replace a newer one

export async function lookUp() {
  // NFKC turns the full-width digits of an East Asian keyboard into ASCII ones.
  const pending = (latest = read($("#person-id").value.normalize("NFKC").trim()));
  const answer = await pending;
  if (pending === latest) show(answer);
}

// The id stays a string: a JavaScript number can't hold every 64-bit one.
async function read(id) {
  if (!/^\d+$/.test(id)) return { title: "Not an id", detail: "An id is a whole number, such as 42." };

  const start = performance.now();
  const answer = await get(`person/${id}`).catch(() => null);
  if (!answer) return { title: "No answer", detail: "The service can't be reached." };

  const { response, body } = answer;
  const step = {
    source: /detail="?(\w+)/.exec(response.headers.get("Cache-Status"))?.[1],
    elapsed: duration((performance.now() - start) * 1e6),
  };
  if (!response.ok) return { ...step, title: body.title, detail: body.detail };
  const facts = [`id ${id}`, body.age !== null && `age ${body.age}`, body.gender];
  return { ...step, title: body.name, detail: facts.filter(Boolean).join(" · ") };
}

function show({ title, detail, source, elapsed }) {
  setText($("#answer-title"), title);
  setText($("#answer-detail"), detail);
  setText($("#answer-step"), source ? `Answered by ${sources[source]} in ${elapsed}` : "");
  $("#answer-step").dataset.source = source ?? "";
  highlight(source);
}
