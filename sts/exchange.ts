import type { Logger } from 'pino';
import { type About, STS_AUDIENCE } from '../schemas/keys/sts.ts';
import { Reachability } from './reachability.ts';
import { hash } from 'node:crypto';
import type { KubeClient } from '../kube/client.ts';
import { StsError, type Session, type StsRequest } from './protocol.ts';
import { review, reviewTrial, type Caller } from './review.ts';
import { Roles } from './roles.ts';
import { Sessions } from './sessions.ts';
import { RateLimits } from './rate-limits.ts';
import { Signatures } from './signatures.ts';

/** A script that runs the AWS CLI in a loop asks each time. The API server itself reuses a review for twice as long. */
const REUSE_MS = 5000;

export interface StsOptions {
  stsNamespace: string;
  watchNamespaces?: string[];
  namespaceRate: number;
  requestTimeout: number;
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
  readonly #client: KubeClient;
  readonly #options: StsOptions;
  readonly #signatures: Signatures;
  readonly #limits: RateLimits;
  readonly #roles: Roles;
  readonly #sessions: Sessions;
  readonly #mayReview: () => Promise<boolean>;
  readonly #reachability = new Reachability((server) => this.#sessions.answers(server));
  readonly #recentCallers = new Recent<Caller>();
  readonly #recentSessions = new Recent<Session>();

  constructor(client: KubeClient, options: StsOptions, log: Logger) {
    this.#client = client;
    this.#options = options;
    this.#signatures = new Signatures(client);
    this.#limits = new RateLimits(options.namespaceRate);
    this.#roles = new Roles(client, options.stsNamespace, options.watchNamespaces ?? [], log);
    this.#sessions = new Sessions(options.requestTimeout);
    this.#mayReview = reviewTrial(client);
  }

  /** Resolves once the caches are filled. They are kept current until `signal` aborts. */
  async start(signal: AbortSignal, log: Logger): Promise<void> {
    if (!(await this.#signatures.load()))
      log.warn('cannot read /openid/v1/jwks of the API server: until it can, all pods share a low rate');
    await this.#roles.start(signal);
  }

  /** What the worker asks, to tell whether pods can get keys. */
  async about(): Promise<About> {
    const { stsNamespace: namespace, watchNamespaces: watched = [] } = this.#options;
    const mayReviewTokens = await this.#mayReview();
    return { namespace, watched, mayReviewTokens, reaches: await this.#reachability.of(this.#roles.servers()) };
  }

  async answer(request: StsRequest, facts: RequestFacts): Promise<Session> {
    const { token, role, seconds, policy } = request;
    const claims = await this.#signatures.claimsOf(token);
    facts.namespace = claims?.namespace;
    if (claims?.hasExpired)
      throw new StsError(
        'ExpiredTokenException',
        `the token has expired: read the projected token for ${STS_AUDIENCE} again`,
      );
    const inTurn = this.#limits.take(claims?.namespace);
    const caller = (facts.caller = await this.#recentCallers.get([token], REUSE_MS, () =>
      inTurn('the API server', () => review(this.#client, token)),
    ));
    const grantee = this.#roles.granteeOf(role, caller);
    facts.accessKey = grantee.name;
    const keys = grantee.server.keys.map(({ accessKey }) => accessKey);
    const reuseMs = Math.min(REUSE_MS, (1000 * grantee.sessionSeconds) / 10);
    return this.#recentSessions.get([token, keys, seconds, policy], reuseMs, () =>
      inTurn(grantee.server.endpoint, () => this.#sessions.open(grantee, request)),
    );
  }
}
