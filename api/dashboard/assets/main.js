// Polls GET /cache once a second and hands each answer to the panels.

import { drawChart } from "./chart.js";
import { forgetToken, get, hasToken, setToken } from "./client.js";
import { drawHealth } from "./health.js";
import { lookUp } from "./lookup.js";
import { drawSequence, reads } from "./sequence.js";
import { $, setText } from "./view.js";

const pollMs = 1000;

let previous; // the last answer, and when it came

async function poll() {
  const answer = await get("cache").catch(() => null);
  if (answer?.response.status === 401) {
    askForToken();
    return;
  }
  setTimeout(poll, pollMs);

  if (answer?.response.ok) {
    draw(answer.body);
  } else {
    showConnection("bad", answer?.body.detail ?? "No answer, retrying");
  }
}

function draw({ steps, cache, log }) {
  const now = performance.now();
  // After a restart, or behind a load balancer, two answers don't share their counters.
  const before = previous?.instance === log.instance ? previous : null;
  const rate = (counter) => (before ? ((counter(cache) - counter(before.cache)) * 1000) / (now - before.time) : 0);
  previous = { instance: log.instance, cache, time: now };

  drawSequence(steps, cache, rate);
  drawChart(before && { time: now, reads: rate(reads), queries: rate((c) => c.queries) });
  const failing = drawHealth(cache, log);
  if (failing.length > 0) showConnection("warn", `Live, but check: ${failing.join(", ")}`);
  else showConnection("good", "Live");
  $("main").hidden = false;
}

function showConnection(state, text) {
  $("#connection").dataset.state = state;
  setText($("#connection"), text);
  $("main").classList.toggle("stale", state === "bad");
}

function askForToken() {
  showConnection("warn", "Needs a token");
  setText($("#sign-in-error"), hasToken() ? "That token was refused." : "");
  forgetToken();
  $("main").hidden = true;
  $("#sign-in").hidden = false;
  $("#token").focus();
}

function signIn() {
  const token = $("#token").value.trim().replace(/^bearer\s+/i, "");
  if (!/^[ -~]+$/.test(token)) {
    setText($("#sign-in-error"), "A token holds only ASCII letters, digits and punctuation.");
    return;
  }
  setToken(token);
  $("#sign-in").reset();
  $("#sign-in").hidden = true;
  poll();
}

document.addEventListener("submit", (event) => event.preventDefault());
$("#sign-in").addEventListener("submit", signIn);
$("#lookup").addEventListener("submit", lookUp);
poll();
