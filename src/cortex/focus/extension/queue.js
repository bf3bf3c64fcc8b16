// Makes async functions take turns.

/** Returns a wrapper. No two functions that it has wrapped ever run at once. */
export function queue() {
  let last = Promise.resolve();
  return (work) => (given) => {
    const done = last.then(() => work(given));
    last = done.catch(() => {});
    return done;
  };
}
