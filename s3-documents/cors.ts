// CORS rules, spelt so that a server matches them against what browsers send.
import type { CorsRule } from '../schemas/kinds/bucket/browser-access.ts';
import { defined } from '../schemas/values/json.ts';

/** Browsers send an origin in lower case and ASCII, without its scheme's usual port. Servers compare the very text. */
export function asBrowsersSend(origin: string): string {
  if (!/^https?:/i.test(origin)) return origin;
  if (!origin.includes('*')) return URL.parse(origin)?.origin ?? origin;
  return origin.toLowerCase().replace(/^(https:.*):443$|^(http:.*):80$/, '$1$2');
}

/** A page that has no origin of its own sends the word "null". */
export function canBeSent(origin: string): boolean {
  const hasScheme = origin.includes('://') || origin.startsWith('*') || /^http\*/.test(origin);
  return origin === 'null' || (hasScheme && /^[!-~]+$/.test(origin) && !origin.includes(','));
}

/** For a server that answers with all of a rule's origins in one header, which no browser takes. */
export function withOneOriginEach(rules: CorsRule[]): CorsRule[] {
  return rules.flatMap((rule) =>
    [...new Set(rule.allowedOrigins)].map((origin) => ({ ...rule, allowedOrigins: [origin] })),
  );
}

/** For a server that compares the names of headers as they are written. Browsers ask in lower case. */
export function withLowerCaseHeaders(rule: CorsRule): CorsRule {
  return defined({ ...rule, allowedHeaders: rule.allowedHeaders?.map((name) => name.toLowerCase()) });
}
