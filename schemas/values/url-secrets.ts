// Webhooks and brokers are often given a token in their address: before the host, in the path or in the query.
// Only the scheme, host and port of such an address may be shown.

const HIDDEN = '[redacted]';
/** A shorter piece is more likely a word, such as "events", which messages use too. */
const SHORTEST_TOKEN = 8;

/** Servers have addresses that no URL parser takes, such as `user:password@host:4222`. */
const ADDRESS = /^(?<scheme>[a-z][-+.a-z0-9]*:\/\/)?(?:(?<login>[^/?#]*)@)?(?<host>[^/?#]*)(?<rest>.*)$/is;
/** Up to the next space, less the punctuation of the sentence around it. */
const URL_IN_TEXT = /[a-z][-+.a-z0-9]{0,20}:\/\/\S*[^\s"'),.:;]/gi;

function partsOf(address: string): { scheme: string; login: string; host: string; rest: string } {
  const { scheme = '', login = '', host = '', rest = '' } = ADDRESS.exec(address)?.groups ?? {};
  return { scheme, login, host, rest: rest === '/' ? '' : rest };
}

/** The address, with `mark` for each part that could hold a secret. */
export function maskedAddress(address: string, mark: string = HIDDEN): string {
  const { scheme, login, host, rest } = partsOf(address);
  return login || rest ? `${scheme}${login && `${mark}@`}${host}${rest && `/${mark}`}` : address;
}

/** The scheme, host and port alone, if the address has more. */
export function bareAddress(address: string): string {
  const { scheme, login, host, rest } = partsOf(address);
  return login || rest ? scheme + host : address;
}

export function withUrlsMasked(text: string): string {
  return text.replace(URL_IN_TEXT, (url) => maskedAddress(url));
}

/** What to redact where a server repeats pieces of the address, and not the whole. */
export function secretsInAddress(address: string): string[] {
  const { login, rest } = partsOf(address);
  const pieces = `${login}/${rest}`.split(/[:/?#&=]/).filter((piece) => piece.length >= SHORTEST_TOKEN);
  return [login, rest, ...pieces].filter(Boolean);
}
