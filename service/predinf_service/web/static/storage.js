// Local storage. Where the browser forbids it, settings last until the page is closed.
const unsaved = new Map();

export function recall(key) {
  try {
    return unsaved.get(key) ?? localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** A `value` of null forgets the key. */
export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  } catch {
    unsaved.set(key, value);
  }
}
