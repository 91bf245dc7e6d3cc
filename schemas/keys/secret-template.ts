import type { Problem } from '../validation/builders.ts';
import { likelyMeant } from '../validation/explain.ts';
import type { TokenExchange } from './sts.ts';

/** What a generated Secret may hold, besides the names of its buckets. */
const FIXED_ENTRIES = [
  'AWS_ACCESS_KEY_ID',
  'AWS_SECRET_ACCESS_KEY',
  'AWS_ENDPOINT_URL',
  'AWS_REGION',
  'PUBLIC_ENDPOINT_URL',
  'ca.crt',
];

/** Earlier releases left these entries to templates. So a template may still set them, and its value is then used. */
const OVERRIDABLE_ENTRIES = ['AWS_DEFAULT_REGION', 'BUCKET_HOST', 'BUCKET_PORT', 'RCLONE_S3_NO_CHECK_BUCKET'];

const KEY_ENTRIES = ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'];
/** The entries that take the place of a key, where pods get short-lived keys. */
export const STS_ENTRIES: Record<TokenExchange, string[]> = {
  WebIdentity: ['AWS_ROLE_ARN', 'AWS_WEB_IDENTITY_TOKEN_FILE', 'AWS_ENDPOINT_URL_STS'],
  ContainerCredentials: [
    'AWS_ROLE_ARN',
    'AWS_CONTAINER_CREDENTIALS_FULL_URI',
    'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE',
  ],
};

export const SECRET_ENTRIES = [...FIXED_ENTRIES, ...OVERRIDABLE_ENTRIES];

/** `$${` is a literal `${`. */
const PLACEHOLDER = /\$\$\{|\$\{([^}]{0,300})(\}?)/g;

export function namesIn(text: string): string[] {
  return [...text.matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? []);
}

/** In one pass, so that a value is never read as a template. */
export function substitute(text: string, values: Record<string, string>): string {
  return text.replace(PLACEHOLDER, (_whole, name?: string) => (name === undefined ? '${' : (values[name] ?? '')));
}

function whatIsWrong(key: string, text: string, known: string[]): string | undefined {
  if (!/^[-._a-zA-Z0-9]{1,253}$/.test(key) || /^\.(\.|$)/.test(key))
    return 'no Secret can have this key: use letters, digits, "-", "_" and "."';
  if (known.includes(key) && !OVERRIDABLE_ENTRIES.includes(key))
    return 'the Secret has this key already: choose another';
  if ([...text.matchAll(PLACEHOLDER)].some(([, , end]) => end === ''))
    return 'has a "${" with no "}": close it, or write "$${" for the text itself';
  const unknown = namesIn(text).find((name) => !known.includes(name));
  if (unknown === undefined) return undefined;
  if (KEY_ENTRIES.includes(unknown))
    return `with serviceAccounts the Secret holds no key: remove \${${unknown}}, or serviceAccounts`;
  const meant = likelyMeant(unknown, known);
  return `\${${unknown}} is unknown: ${meant ? `did you mean \${${meant}}?` : `use one of ${known.join(', ')}. If it is an unfilled variable of Flux's, substitute first`}`;
}

/** `exchange`: for a Secret that holds no key. */
export function checkTemplate(
  template: Record<string, string> = {},
  bucketVariables: string[],
  exchange?: TokenExchange,
): Problem[] {
  const entries = exchange
    ? [...SECRET_ENTRIES.filter((name) => !KEY_ENTRIES.includes(name)), ...STS_ENTRIES[exchange]]
    : SECRET_ENTRIES;
  return Object.entries(template).flatMap(([key, text]) => {
    const message = whatIsWrong(key, text, [...entries, ...bucketVariables]);
    return message ? { path: ['template', key], message } : [];
  });
}
