import { hash } from 'node:crypto';
import { STS_AUDIENCE } from '../schemas/keys/sts.ts';
import type { KubeClient } from '../kube/client.ts';
import { StsError, type Session, type StsRequest } from './protocol.ts';
import { review, type Caller } from './review.ts';
import type { Roles } from './roles.ts';
import type { Sessions } from './sessions.ts';
import type { RateLimits } from './rate-limits.ts';
import type { Signatures } from './signatures.ts';

/** A script that runs the AWS CLI in a loop asks each time. The API server itself reuses a review for twice as long. */
const REUSE_MS = 5000;

export interface Parts {
  client: KubeClient;
  signatures: Signatures;
  limits: RateLimits;
  roles: Roles;
  sessions: Sessions;
}

/** What has been learnt of a request so far, for the log and the metrics. */
export interface RequestFacts {
  namespace?: string;
  caller?: Caller;
  /** The name of the AccessKey resource. */
  accessKey?: string;
}

/** Answers that are reused for a moment. */
class Recent<T> {
  readonly #answers = new Map<string, Promise<T>>();

  get(question: unknown[], reuseMs: number, answer: () => Promise<T>): Promise<T> {
    const key = hash('sha256', JSON.stringify(question), 'base64');
    const known = this.#answers.get(key);
    if (known) return known;
    const result = answer();
    const forget = (): void => void this.#answers.delete(key);
    const forgetLater = (): void => void setTimeout(forget, reuseMs).unref();
    this.#answers.set(key, result);
    result.then(forgetLater, (error: unknown) =>
      error instanceof StsError && error.status < 500 ? forgetLater() : forget(),
    );
    return result;
  }
}

/** Takes a token, and gives a short-lived key. */
export class Exchange {
  readonly #parts: Parts;
  readonly #callers = new Recent<Caller>();
  readonly #sessions = new Recent<Session>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async answer(request: StsRequest, facts: RequestFacts): Promise<Session> {
    const { client, signatures, limits, roles, sessions } = this.#parts;
    const { token, role, seconds, policy } = request;
    const claims = await signatures.claimsOf(token);
    facts.namespace = claims?.namespace;
    if (claims?.hasExpired)
      throw new StsError(
        'ExpiredTokenException',
        `the token has expired: read the projected token for ${STS_AUDIENCE} again`,
      );
    const inTurn = limits.take(claims?.namespace);
    const caller = (facts.caller = await this.#callers.get([token], REUSE_MS, () =>
      inTurn('the API server', () => review(client, token)),
    ));
    const grantee = roles.granteeOf(role, caller);
    facts.accessKey = grantee.name;
    const keys = grantee.server.keys.map(({ accessKey }) => accessKey);
    const reuseMs = Math.min(REUSE_MS, (1000 * grantee.sessionSeconds) / 10);
    return this.#sessions.get([token, keys, seconds, policy], reuseMs, () =>
      inTurn(grantee.server.endpoint, () => sessions.open(grantee, request)),
    );
  }
}
