import pLimit from 'p-limit';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { unexpectedReply } from '../../failures/classify.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';
import { isObject, parseJson, type JsonObject } from '../../schemas/values/json.ts';
import { Identities } from '../admin-api/iam/identities.ts';
import { unlessReason } from '../../failures/overlook.ts';

function documentIn({ policy }: JsonObject): JsonObject {
  const document = typeof policy === 'string' ? parseJson(policy) : policy;
  if (!isObject(document)) throw unexpectedReply('read policy');
  return document;
}

/**
 * To list policies, RustFS reads them from disk and then replaces its cache with what it read. A policy that is
 * written meanwhile is forgotten, and one that is deleted meanwhile fails the listing. So we list rarely, and never
 * during a change of our own.
 */
export class RustfsIdentities extends Identities {
  readonly #oneAtATime = pLimit(1);
  readonly #listing = new SharedRead(() => this.loadingPolicies(() => super.listPolicies()), 0);

  override loadingPolicies<T>(work: () => Promise<T>): Promise<T> {
    return this.#oneAtATime(work);
  }

  override listPolicies(): Promise<Map<string, JsonObject>> {
    return this.#listing.fresh();
  }

  override async readPolicy(name: string): Promise<JsonObject | undefined> {
    // Up to 1.0.0, a missing policy is an internal error.
    const found = await super.readPolicy(name).catch(unlessReason('WaitingForPolicy'));
    if (found) return documentIn(found);
    // Someone else's policy may only have been forgotten. One of our own is simply written again.
    return name.startsWith(RESERVED_NAME_PREFIX) ? undefined : (await this.listPolicies()).get(name);
  }

  override writePolicy(name: string, policy: JsonObject): Promise<void> {
    return this.#oneAtATime(() => super.writePolicy(name, policy));
  }

  override removePolicy(name: string): Promise<void> {
    return this.#oneAtATime(() => super.removePolicy(name));
  }
}
