// The focus loop: its live state, the day so far, and what it is allowed to do.

import { fill, heading } from "../dom.js";

export default function mount(root) {
  fill(root, heading("Focus", "Start the loop with `cortex focus start`."));
}
