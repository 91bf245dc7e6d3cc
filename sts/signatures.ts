import { compactVerify, createLocalJWKSet, errors, type JSONWebKeySet } from 'jose';
import { isObject, parseJson } from '../schemas/values/json.ts';
import type { KubeClient } from '../kube/client.ts';

/** The public keys are read again when a token names an unknown one, but at most this often. */
const REREAD_MS = 10_000;

export interface Claims {
  namespace: string;
  hasExpired: boolean;
}

/**
 * Tells whose a token is from the cluster's public keys, so that nobody can spend another namespace's share with tokens
 * of their own making. It lets nobody in: that is for the API server.
 */
export class Signatures {
  readonly #client: KubeClient;
  #keys: Promise<ReturnType<typeof createLocalJWKSet> | undefined> = Promise.resolve(undefined);
  #readAt = -Infinity;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  /** Undefined unless the cluster has signed it. */
  async claimsOf(token: string): Promise<Claims | undefined> {
    const payload = await this.#verified(token).catch(async (error: unknown) => {
      if (!(error instanceof errors.JWKSNoMatchingKey)) return undefined;
      this.#reread();
      return this.#verified(token).catch(() => undefined);
    });
    const claims = payload && parseJson(Buffer.from(payload));
    const [, namespace] = /^system:serviceaccount:([^:]+):/.exec(isObject(claims) ? String(claims.sub) : '') ?? [];
    return namespace && isObject(claims)
      ? { namespace, hasExpired: Number(claims.exp) * 1000 < Date.now() }
      : undefined;
  }

  /** Resolves to whether the cluster's public keys could be read. */
  async load(): Promise<boolean> {
    this.#reread();
    return (await this.#keys) !== undefined;
  }

  #reread(): void {
    if (performance.now() - this.#readAt < REREAD_MS) return;
    this.#readAt = performance.now();
    const request = { operation: 'read the public keys', method: 'GET', path: '/openid/v1/jwks', accept: '*/*' };
    const earlier = this.#keys;
    this.#keys = this.#client
      .request<JSONWebKeySet>(request)
      .then(createLocalJWKSet)
      .catch(() => earlier);
  }

  async #verified(token: string): Promise<Uint8Array> {
    const keys = await this.#keys;
    if (!keys) throw new errors.JWKSNoMatchingKey();
    return (await compactVerify(token, keys)).payload;
  }
}
