// Health. Each check gives a state, a headline and a line of detail.

import { $, count, counted, duration, fromTemplate, percent, setText } from "./view.js";

function database(cache, log) {
  if (!log.database_up) {
    return ["bad", "Out of reach", log.witnessed ? "Redis vouches for cached people" : "reads fail with 503"];
  }
  if (cache.bypassed) return ["warn", "Up, nothing cached", "its changes are not known in time"];
  return ["good", "Up", `${count(cache.queued)} queued, ${count(cache.shed)} shed, ${count(cache.load_errors)} failed`];
}

function redis(_, log) {
  const nodes = Object.keys(log.redis ?? {});
  const down = nodes.filter((node) => !log.redis[node]);
  if (nodes.length === 0) return ["off", "Not used", "add it with --redis"];
  if (down.length === 0) return ["good", "Up", nodes.length > 1 ? counted(nodes.length, "node") : "breaker closed"];
  if (down.length === nodes.length) return ["bad", "Down", "reads skip it until it is back"];
  return ["warn", `${down.length} of ${nodes.length} down`, down.join(", ")];
}

function changeLog(_, log) {
  const detail = `${duration(log.lag)} lag, ${counted(log.size, "change")}`;
  if (!log.fresh) return ["bad", log.isolated ? "Cut off" : "Behind", detail];
  return log.witnessed ? ["warn", "Fresh by witness", detail] : ["good", "Fresh", detail];
}

function filter({ filter: f }) {
  if (!f.capacity) return ["off", "Not used", "every id goes on to a load"];
  if (!f.ready) return ["warn", "Seeding", "every id passes until it is ready"];
  return ["good", "Ready", `${counted(f.count, "id")}, ${percent(f.error_rate)} error rate`];
}

function peers(_, log) {
  const writes = log.barriers ? `mean write barrier ${duration(log.barrier_time / log.barriers)}` : "no writes here yet";
  if (log.peers.length === 0) return ["off", "None", writes];
  return ["good", `${log.peers.length} registered`, writes];
}

const checks = Object.entries({ Database: database, Redis: redis, "Change log": changeLog, Filter: filter, Peers: peers })
  .map(([name, check]) => ({ check, row: addRow(name) }));

function addRow(name) {
  const row = fromTemplate("#check");
  row.dataset.check = name;
  $("dt", row).textContent = name;
  return $("#checks").appendChild(row);
}

// Returns the names of the checks that fail.
export function drawHealth(cache, log) {
  const failing = [];
  for (const { check, row } of checks) {
    const [state, headline, detail] = check(cache, log);
    $(".state", row).dataset.state = state;
    setText($(".state", row), headline);
    setText($(".detail", row), detail);
    if (state === "bad") failing.push(row.dataset.check);
  }
  return failing;
}
