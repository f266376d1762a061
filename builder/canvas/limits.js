// Refuses in the browser what would take long to send, or would never arrive.
import { toast } from "sonner";

const MB = 2 ** 20;
// The largest flow. The socket takes somewhat more: see serving.py.
const [LONGEST_PASTE, LARGEST_EDIT] = [10 * MB, 15 * MB];

export const tooLarge = (what, bytes) => `${what} is larger than the limit of ${bytes / MB} MB.`;

function refuse(what, outcome) {
  toast.error(`${tooLarge(what, LONGEST_PASTE)} ${outcome}`, { id: "too-large", duration: 8000 });
}

/** An edit that cannot arrive would hold up all those after it. */
export function admits(edit) {
  const fits = new Blob([JSON.stringify(edit)]).size <= LARGEST_EDIT;
  if (!fits) refuse("That edit", "It was not made.");
  return fits;
}

function guardPaste(event) {
  const text = event.clipboardData.getData("text/plain");
  if (text.length <= LONGEST_PASTE && new Blob([text]).size <= LONGEST_PASTE) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  refuse("The text on the clipboard", "It was not pasted.");
}

globalThis.addEventListener?.("paste", guardPaste, { capture: true });
