import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { LifecycleRule } from '../../schemas/kinds/bucket/lifecycle.ts';
import { TRIAL_TIER_PREFIX } from '../../schemas/kinds/tier/tier.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { isTimeout, unexpectedReply } from '../../failures/classify.ts';
import { asFailure, isSurelyStale, stale, transient, type Failure } from '../../failures/failure.ts';
import type { Call } from '../http/api-client.ts';
import type { Keys } from '../contract/backend.ts';
import type { RegisteredTier, RewriteRules, Room, TierApi, TierSize, TrialApi } from '../contract/tiers.ts';
import { TierTrials } from '../s3/tier-trials.ts';
import { readRoom } from './room.ts';
import type { Deployment } from './deployment.ts';
import type { AdminApi } from './client.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** How one server writes tiers, and what is known of its faults. */
export interface TierDialect {
  decode(entry: JsonObject): RegisteredTier;
  encode(tier: RegisteredTier, keys: Keys): object;
  /** The forms in which a key can be sent, newest first. A release that does not know a form finds no key in it. */
  encodeKeys(type: string, keys: Keys): object[];
  /** `read` gets the reply of an admin route. */
  sizes(read: (route: string) => Promise<unknown>): Promise<TierSize[]>;
  rewriteRules(versions: string[]): RewriteRules;
  cannotWork?(tier: RegisteredTier, versions: string[]): Failure | undefined;
  /** A cause that the server's own words hide. */
  whyRefused?(tier: RegisteredTier, failure: Failure): Failure | undefined;
  whyNotMoved?(tier: RegisteredTier): string | undefined;
  whyNotRule?(rule: LifecycleRule): string | undefined;
  /** In a deployment of several servers, the least time between two changes to one tier. */
  distributedRestMs?: number;
}

/** Among the sizes of their tiers, servers list the objects that have not moved, under these names. */
const HOT_CLASSES = ['STANDARD', 'REDUCED_REDUNDANCY'];
const BUSY_FOR_MS = 6000;
const BUSY_PAUSE_MS = 100;

/** The server listed its tiers a moment ago, so a timeout means that it is waiting for the remote. */
function blameRemote(error: unknown): never {
  if (!isTimeout(asFailure(error))) throw error;
  throw transient('RemoteUnreachable', "the server got no answer in time from the tier's remote");
}

/** Tiers on RustFS and MinIO. */
export class Tiers implements TierApi {
  readonly trials: TrialApi;
  readonly #admin: AdminApi;
  readonly #dialect: TierDialect;
  readonly #deployment: SharedRead<Deployment>;
  readonly #listing: SharedRead<RegisteredTier[]>;
  // A server loads, edits and saves its whole tier file, so two changes at once can lose one.
  readonly #oneAtATime = pLimit(1);
  #changedAt = -Infinity;

  constructor(admin: AdminApi, dialect: TierDialect, deployment: SharedRead<Deployment>) {
    this.#admin = admin;
    this.#dialect = dialect;
    this.#deployment = deployment;
    this.#listing = admin.listing(() => this.#readList());
    this.trials = new TierTrials(admin.client, async () => (await this.list(true)).map(({ name }) => name));
  }

  async cannotWork(tier: RegisteredTier): Promise<Failure | undefined> {
    return this.#dialect.cannotWork?.(tier, (await this.#deployment.recent()).versions);
  }

  async restMs(): Promise<number> {
    const { distributedRestMs } = this.#dialect;
    return distributedRestMs && (await this.#deployment.recent()).servers > 1 ? distributedRestMs : 0;
  }

  whyNotMoved(tier: RegisteredTier): string | undefined {
    return this.#dialect.whyNotMoved?.(tier);
  }

  whyNotRule(rule: LifecycleRule): string | undefined {
    return this.#dialect.whyNotRule?.(rule);
  }

  async sizes(): Promise<TierSize[]> {
    const sizes = await this.#dialect.sizes((route) =>
      this.#admin.get('read tier sizes', [route], { isList: true }, (reply) => typeof reply === 'object'),
    );
    return sizes.filter(({ name }) => !HOT_CLASSES.includes(name) && !name.startsWith(TRIAL_TIER_PREFIX));
  }

  room(): Promise<Room> {
    return readRoom(this.#admin);
  }

  async rewriteRules(): Promise<RewriteRules> {
    return this.#dialect.rewriteRules((await this.#deployment.recent()).versions);
  }

  async list(fresh: boolean): Promise<RegisteredTier[]> {
    const tiers = await (fresh ? this.#listing.fresh() : this.#listing.recent());
    return tiers.filter(({ name }) => !name.startsWith(TRIAL_TIER_PREFIX));
  }

  async add(tier: RegisteredTier, keys: Keys, force: boolean): Promise<void> {
    // Checked first, so that "busy" and then "already exists" show that this very call added the tier.
    if ((await this.list(true)).some(({ name }) => name === tier.name)) throw stale(`tier ${tier.name} exists`);
    const call = this.#admin.call('add tier', 'PUT', ['tier'], { query: { force: String(force) } });
    try {
      await this.#change({ ...call, secrets: [keys.secretKey] }, this.#dialect.encode(tier, keys));
    } catch (error) {
      throw this.#dialect.whyRefused?.(tier, asFailure(error)) ?? error;
    }
  }

  async setKeys(tier: RegisteredTier, keys: Keys): Promise<void> {
    await this.#prove(tier, keys);
    const call = { ...this.#callAbout(tier.name, 'change tier key', 'POST'), secrets: [keys.secretKey] };
    const forms = this.#dialect.encodeKeys(tier.type, keys);
    for (const form of forms) {
      try {
        return await this.#change(call, form);
      } catch (error) {
        if (form === forms.at(-1) || !asFailure(error).details.code?.endsWith('TierMissingCredentials')) throw error;
      }
    }
  }

  async verify(name: string): Promise<void> {
    await this.#admin.client.send(this.#callAbout(name, 'verify tier', 'GET')).catch(blameRemote);
  }

  async remove(name: string): Promise<void> {
    await this.#change(this.#callAbout(name, 'remove tier', 'DELETE'));
  }

  /**
   * MinIO (while refusing it) and RustFS before 1.0 start using a wrong key, which cuts off every object already moved.
   * So the key is first tried by adding a second tier on the same prefix. The server uses the key, and then
   * refuses because the prefix holds objects. If the prefix is empty it adds the tier, and we remove it.
   */
  async #prove(tier: RegisteredTier, keys: Keys): Promise<void> {
    const stem = `${TRIAL_TIER_PREFIX}${tier.name}.`;
    const name = stem + randomBytes(3).toString('hex').toUpperCase();
    await this.add({ ...tier, name }, keys, false).catch(unlessReason('RemoteNotEmpty'));
    // Trial tiers of earlier crashes go too. A trial tier that stays does no harm, and must not hold up the new key.
    for (const trial of (await this.#listing.fresh()).filter((listed) => listed.name.startsWith(stem))) {
      const call = { ...this.#callAbout(trial.name, 'remove trial tier', 'DELETE'), query: { force: 'true' } };
      await this.#change(call).catch(() => undefined);
    }
  }

  async #readList(): Promise<RegisteredTier[]> {
    const tiers = (await this.#admin.getObjects('list tiers', ['tier'])).map((entry) => this.#dialect.decode(entry));
    if (tiers.some((tier) => !tier.name)) throw unexpectedReply('list tiers');
    return tiers;
  }

  /** Lower-case names are routes of their own: `tier/clear` removes every tier. */
  #callAbout(name: string, operation: string, method: Call['method']): Call {
    if (!/^[A-Z0-9][-._A-Z0-9]*$/.test(name)) throw new RangeError(`not a tier name: ${name}`);
    return this.#admin.call(operation, method, ['tier', name]);
  }

  async #change(call: Call, content?: object): Promise<void> {
    const body = content && (await this.#admin.seal(JSON.stringify(content)));
    await this.#oneAtATime(() => this.#sendWhenFree({ ...call, body, isSlow: true })).finally(() =>
      this.#listing.forget(),
    );
  }

  async #sendWhenFree(call: Call): Promise<void> {
    for (let tries = 1; ; tries++) {
      const failure = await this.#admin.client
        .send(call)
        .catch(blameRemote)
        .then(() => undefined, asFailure);
      // RustFS can save a change and still answer "busy". The next try then finds that there is nothing to do.
      const wasSaved = tries > 1 && failure && isSurelyStale(failure) && call.method !== 'POST';
      if (!failure || wasSaved) return void (this.#changedAt = performance.now());
      if (!failure.details.mayBeBusy || performance.now() - this.#changedAt > BUSY_FOR_MS) throw failure;
      await sleep(BUSY_PAUSE_MS);
    }
  }
}
