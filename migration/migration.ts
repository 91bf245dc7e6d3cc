import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import { UserError } from '../failures/user-error.ts';
import { BucketMove } from './bucket-move.ts';
import { carryBuiltIns } from './rights/built-ins.ts';
import { keepRights } from './rights/same-rights.ts';
import { readSource, translate } from './configuration/translate.ts';
import { describedIn, draftOf, labelOf, type Configuration, type DescribedItem } from './configuration/described.ts';
import {
  recordManifest,
  resourcesOf,
  secretsOf,
  whatIsInTheWay,
  workspaceOf,
  type ApplyOptions,
} from './configuration/destination.ts';
import { OutFolder, emptyState, type MigrationState } from './state/folder.ts';
import { ConfigurationFollower } from './configuration/follower.ts';
import { restoreSettings } from './copy/held-settings.ts';
import { TO_BE_MADE, type Draft } from './identities.ts';
import { Losses } from './losses.ts';
import { type MergedItem, isDue } from './configuration/merge.ts';
import type { Rules } from './bucket-pair.ts';
import { isWayBack } from './state/places.ts';
import { type Side, withoutLacks, NOT_TRIED } from './sides.ts';
import { keyOf } from '../schemas/resource.ts';
import { warnOfIsolation } from '../offline/servers.ts';
import { broughtKeysOf, noteWhatIsLost, replacedBy, TENANT_UNSEEN } from './teams/successor.ts';
import {
  hasTenantsMarks,
  isDeclaredElsewhere,
  markArrived,
  markInTransit,
  marksToCarry,
  noteKeylessTeams,
} from './teams/marks.ts';
import { draftOfWayBack } from './configuration/way-back.ts';
import { keyringOn } from '../engine/keys/keyrings.ts';
import { RESERVED_NAME_PREFIX } from '../schemas/fields.ts';
import { newRunId } from './state/journal.ts';
import type { RunContext } from './pairing.ts';
import { checkCount, foreseeCounts } from './count-check.ts';
import { waitForQuotas } from './cut-over.ts';
import pMap from 'p-map';

export interface MigrationOptions extends ApplyOptions, Omit<Rules, 'run' | 'isWayBack'> {
  out: string;
  namespace: string;
  buckets?: string[];
  dryRun?: boolean;
}

export function rulesOf(options: MigrationOptions, isWayBack = false): Rules {
  const { acceptLoss, final, followDeletions, readAll, parallelism, transfers, bwlimit } = options;
  const run = newRunId();
  return { run, acceptLoss, final, followDeletions, readAll, parallelism, transfers, bwlimit, isWayBack };
}

/** One run. Before `setUp`, it writes only the settings that an earlier run took off. */
export class Migration {
  readonly losses = new Losses();
  readonly moves: BucketMove[] = [];
  readonly context: RunContext;
  draft: Draft = { lists: {}, secrets: new Map(), keyMap: [], marks: new Map(), notes: [] };
  readonly #from: Side;
  readonly #to: Side;
  readonly #options: MigrationOptions;
  readonly #follower: ConfigurationFollower;
  #source: DescribedItem[] = [];
  #marks = new Map<string, string>();
  /** On the way back, the buckets that the first source still has. Their settings are left alone. */
  #returning: BucketEntry[] = [];

  private constructor(from: Side, to: Side, context: RunContext, options: MigrationOptions) {
    this.#from = from;
    this.#to = to;
    this.#options = options;
    this.#follower = new ConfigurationFollower(to, context.state, options);
    this.context = context;
  }

  /** Compares the source, the destination, and what earlier runs put there. */
  static async survey(from: Side, given: Side, options: MigrationOptions): Promise<Migration> {
    const folder = new OutFolder(options.out);
    if (!options.dryRun) folder.lock();
    const all = await folder.readState(options.namespace);
    const isBack = await isWayBack(all, from.backend, given.backend);
    const [state, opposite] = isBack ? [(all.back ??= emptyState()), all] : [all, all.back];
    const to = await withoutLacks(given, state, !options.dryRun);
    const rules = rulesOf(options, isBack);
    const save = (): void => folder.saveState(all);
    const context = { from: from.backend, to: to.backend, rules, folder, state, opposite, save };
    const migration = new Migration(from, to, context, options);
    if (!options.dryRun) await migration.restoreSettings();
    await (isBack ? migration.#surveyWayBack(all) : migration.#surveyConfiguration());
    if (to.backend.findLacks && !state.lacks) migration.draft.notes.push(NOT_TRIED);
    for (const entry of [...migration.#returning, ...((migration.draft.lists.buckets ?? []) as BucketEntry[])]) {
      const move = await BucketMove.survey(entry, migration.context);
      migration.moves.push(move);
      if (options.dryRun) await checkCount(move, from.backend, 0);
    }
    if (rules.final) await foreseeCounts(migration.moves, from.backend);
    for (const { comparison } of migration.moves) migration.losses.addAll(comparison.losses);
    await migration.#refuseWhatIsInTheWay();
    return migration;
  }

  /** The whole configuration, as it is to be at the destination. */
  get items(): MergedItem[] {
    return this.#follower.compare(this.#source);
  }

  get hasWork(): boolean {
    const hasMarksToGive = this.context.rules.final === true && this.unmarked.length > 0;
    return (
      hasMarksToGive || this.items.some(isDue) || this.moves.some(({ comparison }) => comparison.differing.count > 0)
    );
  }

  /** The buckets whose owner marks wait for a final run. */
  get unmarked(): string[] {
    return this.moves
      .filter(({ pair, wasCutOver }) => this.#marks.has(pair.name) && !wasCutOver)
      .map(({ pair }) => pair.name);
  }

  /** Puts back what this run has taken off, or an earlier one that was cut off. */
  async restoreSettings(): Promise<void> {
    for (const [bucket, record] of Object.entries(this.context.state.buckets))
      await restoreSettings(this.#to.backend, bucket, record, this.context.save);
  }

  /** For a run that is told to end. Nothing more is sent, since a default retention would lock it unproved. */
  async stop(): Promise<void> {
    for (const { sender } of this.moves) sender.isStopped = true;
    await this.restoreSettings().catch((error: unknown) => console.error((error as Error).message));
  }

  /** Applies the configuration, except for the bucket settings that must wait for the copy. */
  async setUp(): Promise<void> {
    const { state } = this.context;
    const { backend } = this.#to;
    for (const move of this.moves) move.forgetEarlierBucket();
    await this.#createKeys();
    // A new key's secret is saved before the key is made, so that no crash loses it.
    Object.assign(state.secrets, Object.fromEntries(this.draft.secrets));
    this.context.save();
    if (!this.context.rules.isWayBack) await this.#saveManifests();
    await this.#follow(() => false);
    for (const move of this.moves) {
      await move.open();
      const mark = this.#marks.get(move.pair.name);
      if (mark) await markInTransit(backend, move.pair.name, mark);
    }
  }

  /** Gives each bucket that is proved the rest of its settings. Last of all, a final run gives it to its owner. */
  async finish(): Promise<void> {
    const proved = this.moves.filter(({ isProved }) => isProved);
    const names = new Set(proved.map(({ pair }) => pair.name));
    // The copy may have taken days, so the destination's configuration is read again.
    if (this.items.some(isDue)) await this.#follower.look();
    for (const { record } of proved) record.wasProved = true;
    await this.#follow((bucket) => names.has(bucket));
    await waitForQuotas(this.moves, this.#to.backend, this.#options.timeout);
    for (const { pair, record } of proved.filter(({ hasArrived }) => hasArrived)) {
      const mark = this.#marks.get(pair.name);
      if (mark) await markArrived(this.#to.backend, pair.name, mark);
      record.wasCutOver = true;
      delete this.context.opposite?.buckets[pair.name]?.wasCutOver;
    }
    this.context.save();
    if (!this.context.rules.isWayBack) await recordManifest(await this.#saveManifests(), this.#to, this.#options);
  }

  /** Makes the keys whose values the destination chooses. Each is saved before it gets any rights. */
  async #createKeys(): Promise<void> {
    const { store, backend } = this.#to;
    if (!backend.createKey) return;
    for (const row of this.draft.keyMap) {
      if (await this.#wasMade(row.to)) continue;
      const { accessKey, secretKey } = await backend.createKey(row.from);
      row.to = accessKey;
      const values = { accesskey: accessKey, secretkey: secretKey };
      this.draft.secrets.set(row.secret, values);
      this.context.state.secrets[row.secret] = values;
      this.context.save();
    }
    this.#source = describedIn(this.draft);
    await warnOfIsolation(keyOf(store), backend);
  }

  /** A key that an earlier run made does not count if the destination has since been replaced. */
  async #wasMade(accessKey: string): Promise<boolean> {
    if (accessKey.startsWith(TO_BE_MADE)) return false;
    if (this.#follower.hasMoved({ kind: 'AccessKey', fields: { name: accessKey } })) return true;
    const keyring = keyringOn(this.#to.backend, { name: RESERVED_NAME_PREFIX });
    return (await keyring.read(accessKey, undefined, true)) !== undefined;
  }

  async #surveyConfiguration(): Promise<void> {
    const [from, to, follower] = [this.#from, this.#to, this.#follower];
    const { buckets: wanted, parallelism } = this.#options;
    const tenant = to.store.metadata.name;
    const [found] = await Promise.all([readSource(from.backend, tenant, parallelism), follower.look()]);
    // A bucket that was deleted at the destination moves again only if --buckets names it.
    for (const [bucket, isThere] of follower.buckets())
      if (!isThere && wanted?.includes(bucket)) follower.forgetBucket(bucket);
    await this.#refuseDeletedBuckets();
    const { state } = this.context;
    const replaced = replacedBy(to, from);
    this.draft = await translate(
      from.backend,
      found,
      { wanted, earlier: follower.buckets() },
      {
        tenant,
        source: from.backend.capabilities,
        destination: to.backend,
        versions: (await to.backend.versions?.()) ?? [],
        earlier: new Map(Object.entries(state.secrets)),
        wasUser: (accesskey) => follower.hasMoved({ kind: 'User', fields: { name: accesskey } }),
        earlierGrants: (name) => follower.grantsOf(name),
        remade: replaced ? await broughtKeysOf(replaced, from) : [],
        losses: this.losses,
      },
    );
    await carryBuiltIns(this.draft, from.backend, to.backend);
    await keepRights(
      this.draft,
      { source: from.backend.capabilities, destination: to.backend.capabilities },
      this.losses,
    );
    this.#source = describedIn(this.draft);
    this.#marks = marksToCarry(this.draft.marks, from, to);
    noteKeylessTeams(this.#marks, to, state.keyTrial, this.losses);
    if (replaced) noteWhatIsLost(replaced, this.draft.lists, to, this.losses);
    if (!from.tenant && hasTenantsMarks(this.#marks, to)) this.draft.notes.push(TENANT_UNSEEN);
    await workspaceOf(draftOf(this.items.filter(({ isGone }) => !isGone)), to, this.#options);
  }

  /** Before the cut-over, no app has a reason to delete a bucket at the destination. */
  async #refuseDeletedBuckets(): Promise<void> {
    const { state, rules } = this.context;
    if (!rules.final || this.#options.buckets || rules.acceptLoss.includes('conflicts')) return;
    for (const [name, isThere] of this.#follower.buckets()) {
      if (isThere || state.buckets[name]?.wasCutOver || !(await this.#from.backend.buckets.findByName(name))) continue;
      throw new UserError(
        `bucket ${name} was deleted at the destination before the cut-over. Nothing was written. ` +
          `Pass --buckets ${name} to copy it again, or --accept-loss conflicts to go on without it.`,
      );
    }
  }

  async #surveyWayBack(forward: MigrationState): Promise<void> {
    await this.#follower.look();
    const { draft, returning } = await draftOfWayBack(this.#from, this.#to, forward, this.#options, this.losses);
    [this.draft, this.#returning] = [draft, returning];
    this.#source = describedIn(draft);
    this.#marks = marksToCarry(draft.marks, this.#from, this.#to);
  }

  async #refuseWhatIsInTheWay(): Promise<void> {
    const { opposite, rules } = this.context;
    const cameFromThere = (item: DescribedItem): boolean =>
      !rules.isWayBack && labelOf(item) in (opposite?.items ?? {});
    const fresh = this.#source.filter((item) => !this.#follower.hasMoved(item) && !cameFromThere(item));
    const inTheWay = await whatIsInTheWay(fresh, this.#to.backend, this.#options.parallelism);
    if (inTheWay.length > 0)
      throw new UserError(
        `the destination already has ${inTheWay.join(', ')}, which no run with this --out put there: remove or rename them, or pass the earlier --out`,
      );
  }

  #follow(isProved: (bucket: string) => boolean): Promise<void> {
    return this.#follower.follow(this.#follower.compare(this.#source, isProved), this.context.save);
  }

  async #saveManifests(): Promise<Configuration> {
    const ifOwn = async (item: DescribedItem): Promise<DescribedItem[]> => {
      const { name } = item.fields;
      return item.kind === 'Bucket' && (await isDeclaredElsewhere(name, this.#marks.get(name), this.#to)) ? [] : [item];
    };
    const present = this.items.filter(({ isGone }) => !isGone);
    const own = await pMap(present, ifOwn, { concurrency: this.#options.parallelism });
    const configuration = draftOf(own.flat());
    const resources = resourcesOf(configuration, this.#to, replacedBy(this.#to, this.#from));
    this.context.folder.saveManifests(resources, secretsOf(configuration, this.#to), this.draft.keyMap);
    return configuration;
  }
}
