// Asking Zeus.

const PATIENCE_MS = 10_000;

// Rejects with an error whose `status` is Zeus's, if it answered at all.
export async function get(path, text) {
  // A page opened as http://user:token@host/ may not fetch a relative URL.
  const url = new URL(path, location.origin + location.pathname);
  if (text) url.searchParams.set("q", text);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

// Poll, one request at a time, and only while the page is visible unless `always`. Call the result to poll sooner.
export function repeat(poll, milliseconds, { failed = () => {}, always = false } = {}) {
  let [timer, isBusy, isHurried] = [0, false, false];
  async function run() {
    isHurried = isBusy;
    if (isBusy) return;
    clearTimeout(timer);
    const due = performance.now() + milliseconds;
    isBusy = true;
    if (always || !document.hidden) await poll().catch(failed);
    isBusy = false;
    timer = setTimeout(run, isHurried ? 0 : due - performance.now());
  }
  timer = setTimeout(run);
  return run;
}
