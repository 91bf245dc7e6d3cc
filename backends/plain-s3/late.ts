/** Hosted services show a change only some seconds after they have taken it. */
export const SETTING_SHOWS_MS = 10_000;
export const KEY_SHOWS_MS = 45_000;
