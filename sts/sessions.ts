import type { TemporaryKeys } from '../backends/contract/backend.ts';
import { connect } from '../backends/connect.ts';
import { httpTransport, type Transport } from '../backends/http/transport.ts';
import { asFailure } from '../failures/failure.ts';
import type { BackingKey, BackingServer } from '../schemas/keys/sts.ts';
import { StsError, type Session, type StsRequest } from './protocol.ts';
import type { Grantee } from './roles.ts';
import { LIMITS } from '../schemas/validation/limits.ts';
import { getOrAdd } from '../schemas/values/maps.ts';

/** SDKs need a session token, and Garage ignores it. */
const NO_TOKEN = 'none';
const MOST_TRANSPORTS = 100;
const SHORTEST_SECONDS = 5;

const unavailable = (detail: string): StsError => new StsError('ServiceUnavailable', 'no key can be had now', detail);
const expiryOf = ({ expiresAt }: BackingKey): number => Date.parse(expiresAt ?? '');

/** Of the keys with most of a session left, the first to expire. Later keys are a reserve for when the worker is down. */
function sharedKey(keys: BackingKey[], sessionMs: number): BackingKey | undefined {
  const alive = keys.filter((key) => expiryOf(key) > Date.now()).sort((a, b) => expiryOf(a) - expiryOf(b));
  return alive.find((key) => expiryOf(key) >= Date.now() + 0.75 * sessionMs) ?? alive.at(-1);
}

/** Until the key behind a session may be revoked. SDKs refuse a session that has ended by the time they look at it. */
function secondsLeft({ rotation }: Grantee): number {
  if (!rotation) return Infinity;
  const toRotation = Math.max(0, Math.floor((Date.parse(rotation.dueAt) - Date.now()) / 1000));
  return Math.max(SHORTEST_SECONDS, toRotation + rotation.overlapSeconds);
}

/** Gets short-lived keys from the keys behind them. */
export class Sessions {
  readonly #timeoutMs: number;
  /** By CA. */
  readonly #transports = new Map<string | undefined, Transport>();

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  async open(grantee: Grantee, { seconds: asked = Infinity, policy }: StsRequest): Promise<Session> {
    const { server, sessionSeconds } = grantee;
    const seconds = Math.min(asked, sessionSeconds, secondsLeft(grantee));
    const end = Date.now() + 1000 * seconds;
    const [newest] = server.keys;
    if (newest && !newest.expiresAt) {
      const { expiresAt, ...keys } = await this.#assume(server, newest, seconds, policy);
      // The server ends the key by its own clock and its own limits, which may be before the session's end.
      return { ...keys, expiresAt: new Date(Math.min(end, expiresAt?.getTime() ?? end)) };
    }
    if (policy) throw new StsError('ValidationError', 'this store cannot narrow a key: send no Policy');
    const key = sharedKey(server.keys, 1000 * sessionSeconds);
    if (!key) throw unavailable('all its keys have expired: is the worker running?');
    const { accessKey, secretKey } = key;
    // Some SDKs use a key to its last moment, and clocks differ.
    const lastUse = expiryOf(key) - Math.min((1000 * sessionSeconds) / 4, (expiryOf(key) - Date.now()) / 2);
    return { accessKey, secretKey, sessionToken: NO_TOKEN, expiresAt: new Date(Math.min(end, lastUse)) };
  }

  /** Whether anything answers at its endpoint, with a certificate that is trusted. */
  answers({ endpoint, ca }: BackingServer): Promise<boolean> {
    const request = { origin: endpoint, method: 'HEAD', path: '/', headers: {}, maxReplyBytes: LIMITS.replyBytes };
    return this.#transportFor(ca)(request).then(
      () => true,
      () => false,
    );
  }

  async #assume(
    server: BackingServer,
    key: BackingKey,
    seconds: number,
    policy?: string,
  ): Promise<TemporaryKeys & { expiresAt?: Date }> {
    const backend = connect(server, { transport: this.#transportFor(server.ca), rootKeys: () => Promise.resolve(key) });
    if (!backend.assumeRole) throw unavailable('its server has no temporary keys');
    return backend.assumeRole(key, seconds, policy).catch((error: unknown) => {
      const failure = asFailure(error);
      const { message } = failure.toVerdict([key.secretKey, key.accessKey]);
      throw policy && failure.details.httpStatus === 400
        ? new StsError('MalformedPolicyDocument', 'the server does not take this Policy', message)
        : unavailable(message);
    });
  }

  #transportFor(ca: string | undefined): Transport {
    if (this.#transports.size > MOST_TRANSPORTS) this.#transports.clear();
    return getOrAdd(this.#transports, ca, () => httpTransport(this.#timeoutMs, ca));
  }
}
