// Refuses in the browser what would take long to send, or would never arrive.
import { toast } from "sonner";

const MB = 2 ** 20;
// The largest flow. The socket takes somewhat more: see serving.py.
const [LONGEST_PASTE, LARGEST_EDIT] = [10 * MB, 15 * MB];

export const tooLarge = (what, bytes) => `${what} is larger than the limit of ${bytes / MB} MB.`;

const sizeOf = (value) => new Blob([JSON.stringify(value)]).size;

function refuse(what, outcome, limit = LONGEST_PASTE) {
  toast.error(`${tooLarge(what, limit)} ${outcome}`, { id: "too-large", duration: 8000 });
}

/** An edit that cannot arrive would hold up all those after it. */
export function admits(edit) {
  const fits = sizeOf(edit) <= LARGEST_EDIT;
  if (!fits) refuse("That edit", "It was not made.");
  return fits;
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function guardPaste(event) {
  const text = event.clipboardData.getData("text/plain");
  if (text.length <= LONGEST_PASTE && new Blob([text]).size <= LONGEST_PASTE) return;
  stop(event);
  refuse("The text on the clipboard", "It was not pasted.");
}

/** A form is emptied even if it cannot be sent. The chat also sends its text on losing the focus. */
function guardForm(event) {
  const form = event.target.closest?.("form");
  if (!form || sizeOf([...new FormData(form)]) <= LARGEST_EDIT) return;
  stop(event);
  if (event.type === "submit") refuse("The text", "It was not sent.", LARGEST_EDIT);
}

const GUARDS = { paste: guardPaste, submit: guardForm, focusout: guardForm };
for (const [type, guard] of Object.entries(GUARDS)) {
  globalThis.addEventListener?.(type, guard, { capture: true });
}
