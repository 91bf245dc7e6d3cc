import { randomBytes } from 'node:crypto';
import type { BucketEntry } from '../../schemas/bucket.ts';
import { UserError } from '../user-error.ts';
import { BucketMove, type Journey } from './bucket-move.ts';
import { carryBuiltIns } from './built-ins.ts';
import { translate } from './configuration.ts';
import { describedIn, draftOf, type Configuration, type Described } from './described.ts';
import {
  recordManifest,
  resourcesOf,
  secretsOf,
  whatIsInTheWay,
  workspaceOf,
  type ApplyOptions,
} from './destination.ts';
import { Folder, type State } from './folder.ts';
import { Follower } from './follower.ts';
import { restoreSettings } from './held.ts';
import { TO_BE_MADE, type Draft } from './identities.ts';
import { Losses } from './losses.ts';
import { type Merged, isDue } from './merge.ts';
import type { Rules } from './objects/pairs.ts';
import type { Pace } from './objects/rclone.ts';
import { asFound, NOT_TRIED, type Side } from './sides.ts';
import { keyOf } from '../../schemas/resource.ts';
import { warnOfIsolation } from '../servers.ts';
import { broughtKeysOf, noteWhatIsLost, replacedBy, TENANT_UNSEEN } from './successor.ts';
import { hasTenantsMarks, isDeclaredElsewhere, markArrived, markInTransit, marksToCarry } from './teams.ts';
import { keyringOn } from '../../engine/keys/keyrings.ts';
import { RESERVED_NAME_PREFIX } from '../../schemas/fields.ts';

export interface MigrationOptions extends ApplyOptions, Pace, Omit<Rules, 'run'> {
  out: string;
  namespace: string;
  buckets?: string[];
  dryRun?: boolean;
}

/** One run. Nothing is written before `setUp`. */
export class Migration {
  readonly losses = new Losses();
  readonly moves: BucketMove[] = [];
  readonly journey: Journey;
  draft: Draft = { lists: {}, secrets: new Map(), keyMap: [], marks: new Map(), notes: [] };
  readonly #from: Side;
  readonly #to: Side;
  readonly #options: MigrationOptions;
  readonly #follower: Follower;
  #source: Described[] = [];
  #marks = new Map<string, string>();

  private constructor(from: Side, to: Side, folder: Folder, state: State, options: MigrationOptions) {
    const { bwlimit, transfers, acceptLoss, followDeletions, readAll, readTags, parallelism } = options;
    this.#from = from;
    this.#to = to;
    this.#options = options;
    this.#follower = new Follower(to, state, options);
    this.journey = {
      ...{ folder, state },
      route: { from: from.backend, to: to.backend, bwlimit, transfers, log: folder.pathOf('copy.log') },
      rules: { run: randomBytes(4).toString('hex'), acceptLoss, followDeletions, readAll, readTags, parallelism },
    };
  }

  /** Compares the source, the destination, and what earlier runs put there. */
  static async survey(from: Side, to: Side, options: MigrationOptions): Promise<Migration> {
    const folder = new Folder(options.out);
    const state = await folder.readState(options.namespace);
    const migration = new Migration(from, await asFound(to, state, !options.dryRun), folder, state, options);
    await migration.#surveyConfiguration();
    if (to.backend.findLacks && !state.lacks) migration.draft.notes.push(NOT_TRIED);
    for (const entry of (migration.draft.lists.buckets ?? []) as BucketEntry[]) {
      const move = await BucketMove.survey(entry, migration.journey);
      migration.moves.push(move);
      migration.losses.addAll(move.census.losses);
    }
    await migration.#refuseWhatIsInTheWay();
    return migration;
  }

  /** The whole configuration, as it is to be at the destination. */
  get items(): Merged[] {
    return this.#follower.compare(this.#source);
  }

  get hasWork(): boolean {
    const isPending = ({ census, record, pair }: BucketMove): boolean =>
      census.work.count > 0 || (this.#marks.has(pair.name) && !record.wasProved);
    return this.items.some(isDue) || this.moves.some(isPending);
  }

  /** All of the configuration that the copy needs, or does not mind. */
  async setUp(): Promise<void> {
    const { folder, state } = this.journey;
    const { backend } = this.#to;
    folder.lock();
    for (const move of this.moves) move.forgetEarlierBucket();
    await this.#createKeys();
    // A new key must be kept before it is made.
    Object.assign(state.secrets, Object.fromEntries(this.draft.secrets));
    this.#save();
    const held = Object.entries(state.buckets).filter(([, record]) => record.held);
    for (const [bucket, record] of held) await restoreSettings(backend, bucket, record, () => this.#save());
    if (held.length > 0) await this.#follower.look();
    await this.#saveManifests();
    await this.#follow(() => false);
    for (const move of this.moves) {
      await move.open();
      const mark = this.#marks.get(move.pair.name);
      if (mark) await markInTransit(backend, move.pair.name, mark);
    }
  }

  /** Gives each bucket that is proved the rest of its settings, and last of all to its owner. */
  async finish(): Promise<void> {
    const proved = new Set(this.moves.filter(({ isProved }) => isProved).map(({ pair }) => pair.name));
    // The copy may have taken days.
    if (this.items.some(isDue)) await this.#follower.look();
    await this.#follow((bucket) => proved.has(bucket));
    for (const [bucket, mark] of this.#marks) if (proved.has(bucket)) await markArrived(this.#to.backend, bucket, mark);
    await recordManifest(await this.#saveManifests(), this.#to, this.#options);
  }

  /** Those whose values the destination chooses. Each is kept before it gets any rights. */
  async #createKeys(): Promise<void> {
    const { store, backend } = this.#to;
    if (!backend.createKey) return;
    for (const row of this.draft.keyMap) {
      if (await this.#wasMade(row.to)) continue;
      const { accessKey, secretKey } = await backend.createKey(row.from);
      row.to = accessKey;
      this.draft.secrets.set(
        row.secret,
        (this.journey.state.secrets[row.secret] = { accesskey: accessKey, secretkey: secretKey }),
      );
      this.#save();
    }
    this.#source = describedIn(this.draft);
    await warnOfIsolation(keyOf(store), backend);
  }

  /** One that an earlier run made on a server that has since been replaced does not count. */
  async #wasMade(accessKey: string): Promise<boolean> {
    if (accessKey.startsWith(TO_BE_MADE)) return false;
    if (this.#follower.hasMoved({ kind: 'AccessKey', fields: { name: accessKey } })) return true;
    return (
      (await keyringOn(this.#to.backend, { name: RESERVED_NAME_PREFIX }).read(accessKey, undefined, true)) !== undefined
    );
  }

  async #surveyConfiguration(): Promise<void> {
    const [from, to, follower] = [this.#from, this.#to, this.#follower];
    const { buckets: wanted, parallelism } = this.#options;
    await follower.look();
    // One that was deleted at the destination moves again only if it is asked for by name.
    for (const [bucket, isThere] of follower.buckets())
      if (!isThere && wanted?.includes(bucket)) follower.forgetBucket(bucket);
    const { state } = this.journey;
    const replaced = replacedBy(to, from);
    this.draft = await translate(from.backend, { wanted, earlier: follower.buckets() }, parallelism, {
      tenant: to.store.metadata.name,
      source: from.backend.capabilities,
      destination: to.backend,
      versions: (await to.backend.versions?.()) ?? [],
      earlier: new Map(Object.entries(state.secrets)),
      wasUser: (accesskey) => follower.hasMoved({ kind: 'User', fields: { name: accesskey } }),
      earlierGrants: (name) => follower.grantsOf(name),
      remade: replaced ? await broughtKeysOf(replaced, from) : [],
      losses: this.losses,
    });
    await carryBuiltIns(this.draft, from.backend, to.backend);
    this.#source = describedIn(this.draft);
    this.#marks = marksToCarry(this.draft.marks, from, to);
    if (replaced) noteWhatIsLost(replaced, this.draft.lists, to, this.losses);
    if (!from.tenant && hasTenantsMarks(this.#marks, to)) this.draft.notes.push(TENANT_UNSEEN);
    await workspaceOf(draftOf(this.items.filter(({ isGone }) => !isGone)), to, this.#options);
  }

  async #refuseWhatIsInTheWay(): Promise<void> {
    const fresh = this.#source.filter((item) => !this.#follower.hasMoved(item));
    const inTheWay = await whatIsInTheWay(fresh, this.#to.backend, this.#options.parallelism);
    if (inTheWay.length > 0)
      throw new UserError(
        `the destination already has ${inTheWay.join(', ')}, which no run with this --out put there: remove or rename them, or pass the earlier --out`,
      );
  }

  #follow(isProved: (bucket: string) => boolean): Promise<void> {
    return this.#follower.follow(this.#follower.compare(this.#source, isProved), () => this.#save());
  }

  #save(): void {
    this.journey.folder.saveState(this.journey.state);
  }

  async #saveManifests(): Promise<Configuration> {
    const own: Described[] = [];
    for (const item of this.items.filter(({ isGone }) => !isGone)) {
      const { name } = item.fields;
      if (item.kind !== 'Bucket' || !(await isDeclaredElsewhere(name, this.#marks.get(name), this.#to))) own.push(item);
    }
    const configuration = draftOf(own);
    const resources = resourcesOf(configuration, this.#to, replacedBy(this.#to, this.#from));
    this.journey.folder.saveManifests(resources, secretsOf(configuration, this.#to), this.draft.keyMap);
    return configuration;
  }
}
