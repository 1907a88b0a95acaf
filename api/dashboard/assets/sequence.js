// The read sequence: one card for each step.

import { $, count, counted, fromTemplate, percent, perSecond, setText } from "./view.js";

// Each name is the one in the "steps" of GET /cache. A step with a source answers reads,
// and that source is its key in cache.answers and its detail in Cache-Status.
const steps = [
  {
    name: "memory",
    source: "memory",
    detail: (c) => `${counted(c.memory_entries, "entry", "entries")} held`,
  },
  {
    name: "Redis lookup",
    source: "redis",
    detail: (c) => `${counted(c.lookup_keys, "key")} in ${counted(c.lookups, "batch", "batches")}`,
  },
  {
    name: "Bloom check",
    source: "filter",
    detail: (c) => (c.filter.ready ? counted(c.false_positives, "false positive") : "still seeding"),
  },
  {
    name: "local mutex",
    verb: "joined",
    counter: (c) => c.joined,
    detail: () => "another read's load",
  },
  {
    name: "distributed lock",
    verb: "waited",
    counter: (c) => c.lock_waits,
    detail: (c) => (c.lock_errors ? counted(c.lock_errors, "lock error") : "for another instance"),
  },
  {
    name: "database load",
    source: "database",
    detail: (c) => `${counted(c.query_keys, "key")} in ${counted(c.queries, "query", "queries")}`,
  },
  {
    name: "write back",
    verb: "rows",
    counter: (c) => c.rows,
    detail: (c) => `${count(c.refreshed)} refreshed ahead`,
  },
].map((step) => ({ verb: "answered", counter: (c) => c.answers[step.source], ...step, card: addCard(step) }));

function addCard({ name, source }) {
  const card = fromTemplate("#step");
  $("h3", card).textContent = name;
  if (source) card.dataset.source = source;
  return $("#steps").appendChild(card);
}

export const reads = (cache) => Object.values(cache.answers).reduce((sum, n) => sum + n);

export function drawSequence(active, cache, rate) {
  const total = reads(cache);
  const spared = Math.floor((1 - cache.answers.database / total) * 1000) / 1000; // never rounds up to 100%
  setText(
    $("#summary"),
    total ? `${counted(total, "read")} since start, ${percent(spared)} answered without the database` : "No reads yet",
  );

  for (const { name, source, verb, counter, detail, card } of steps) {
    const on = active.includes(name);
    card.classList.toggle("off", !on);
    card.classList.toggle("busy", rate(counter) > 0);
    card.style.setProperty("--share", source && total ? counter(cache) / total : 0);
    setText($(".total", card), on ? count(counter(cache)) : "off");
    setText($(".verb", card), on ? verb : "");
    setText($(".rate", card), on ? `${perSecond(rate(counter))}/s` : "");
    setText($(".detail", card), on ? detail(cache) : "");
  }
}

// Marks the step that answered a lookup, or none.
export function highlight(answeredBy) {
  for (const { source, card } of steps) {
    card.classList.toggle("answered", Boolean(source) && source === answeredBy);
  }
}
