// Servers keep CORS rules that they then do not follow, so each rule is tried as a browser would.
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import type { CorsRule } from '../../../schemas/kinds/bucket/browser-access.ts';
import { RESERVED_NAME_PREFIX } from '../../../schemas/fields.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { headerOf, type HttpReply } from '../../http/transport.ts';

interface Preflight {
  /** As the rule has it, perhaps with a "*". */
  origin: string;
  method: string;
  headers: string[];
}

const MOST_PREFLIGHTS = 200;
/** A browser sends these whether or not the reply names them. */
const SIMPLE_METHODS = ['GET', 'HEAD', 'POST'];

function originLike(pattern: string): string {
  if (pattern === '*') return 'https://trial.example.com';
  if (pattern.startsWith('*')) return pattern.replace('*', pattern.includes('://') ? 'https' : 'https://trial');
  if (pattern.startsWith('http*')) return pattern.replace('*', pattern.includes('://') ? 's' : 's://trial');
  return pattern.replace('*', pattern.includes(':*') ? '8443' : 'trial');
}

/** Each origin and each method once, with all of the rule's headers. */
function preflightsFor({ allowedOrigins, allowedMethods, allowedHeaders = [] }: CorsRule): Preflight[] {
  const [firstOrigin = '', ...otherOrigins] = allowedOrigins;
  const [firstMethod = ''] = allowedMethods;
  const headers = allowedHeaders.map((name) => name.toLowerCase());
  return [
    ...allowedMethods.map((method) => ({ origin: firstOrigin, method, headers })),
    ...otherOrigins.map((origin) => ({ origin, method: firstMethod, headers })),
  ];
}

function browserAccepts(reply: HttpReply, origin: string, method: string, headers: string[]): boolean {
  const lists = (header: string, name: string): boolean =>
    String(reply.headers[header] ?? '')
      .split(',')
      .some((entry) => ['*', name.toLowerCase()].includes(entry.trim().toLowerCase()));
  return (
    ['*', origin].includes(headerOf(reply, 'access-control-allow-origin') ?? '') &&
    (SIMPLE_METHODS.includes(method) || lists('access-control-allow-methods', method)) &&
    headers.every((name) => lists('access-control-allow-headers', name))
  );
}

async function passes(client: ApiClient, bucket: string, preflight: Preflight): Promise<boolean> {
  const { method } = preflight;
  const origin = originLike(preflight.origin);
  const names = preflight.headers.map((name) => name.replace('*', 'trial'));
  const headers = {
    origin,
    'access-control-request-method': method,
    ...(names.length > 0 && { 'access-control-request-headers': names.join(',') }),
  };
  try {
    const path = [bucket, `${RESERVED_NAME_PREFIX}trial`];
    const reply = await client.send({ operation: 'try a preflight', method: 'OPTIONS', path, headers, isObject: true });
    return reply !== undefined && browserAccepts(reply, origin, method, names);
  } catch (error) {
    if (asFailure(error).severity === 'permanent') return false;
    throw error;
  }
}

function wayOut({ origin, headers }: Preflight): string {
  if (origin !== '*' && origin.includes('*')) return 'list each origin in full, or write "*"';
  if (headers.some((name) => name !== '*' && name.includes('*'))) return 'list each header in full, or write "*"';
  return 'some servers use only the first rule that has the origin, so put this one first or merge them, and have any proxy pass on OPTIONS';
}

async function whyRefused(client: ApiClient, bucket: string, rules: CorsRule[]): Promise<Failure | undefined> {
  for (const preflight of rules.flatMap(preflightsFor).slice(0, MOST_PREFLIGHTS)) {
    if (await passes(client, bucket, preflight)) continue;
    const { origin, method, headers } = preflight;
    const asked = `${method} from ${origin}${headers.length > 0 ? ` with ${headers.join(', ')}` : ''}`;
    const message = `the server has the rule, and in a trial refused a browser's ${asked}: ${wayOut(preflight)}`;
    return permanent('Unsupported', message, ['spec', 'cors']);
  }
  return undefined;
}

/**
 * `client` sends no key. `showsMs`: how long new rules may take to have effect. Rules that have passed are not tried again.
 */
export function provenCors(
  cors: SettingAccess<CorsRule[]>,
  client: ApiClient,
  showsMs: number,
): SettingAccess<CorsRule[]> {
  const passed = new Map<string, string>();
  const justWritten = new Set<string>();
  return {
    ...cors,
    async write(bucket, rules, seen) {
      passed.delete(bucket);
      await cors.write(bucket, rules, seen);
      if (rules) justWritten.add(bucket);
    },
    async whyIdle(bucket, rules) {
      if (passed.get(bucket) === JSON.stringify(rules)) return undefined;
      let failure: Failure | undefined;
      const allPass = async (): Promise<boolean> => !(failure = await whyRefused(client, bucket, rules));
      if (await comesToHold(allPass, justWritten.delete(bucket) ? showsMs : 0))
        passed.set(bucket, JSON.stringify(rules));
      return failure;
    },
  };
}
