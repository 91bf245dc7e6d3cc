import type { SettingAccess } from '../../backends/contract/backend.ts';
import { SETTINGS } from '../../engine/kinds/bucket/settings/all.ts';
import { applyAll } from '../../offline/apply/apply.ts';
import type { Result } from '../../offline/results.ts';
import { block } from '../../offline/result-lines.ts';
import { UserError } from '../../failures/user-error.ts';
import { AFTER_THE_COPY } from './buckets.ts';
import { draftOf, isKey, labelOf, nameOnServer, ItemReader, type DescribedItem, type Fields } from './described.ts';
import { workspaceOf, type ApplyOptions } from './destination.ts';
import { emptyState, type MigrationState } from '../state/folder.ts';
import {
  afterLeaving,
  merge,
  partOf,
  recordOf,
  withParts,
  type MergedItem,
  isDue,
  withoutReferences,
} from './merge.ts';
import type { Side } from '../sides.ts';
import type { KeyGrant } from '../../backends/contract/keyring.ts';
import type { ItemKind } from '../../schemas/kinds/items.ts';
import type { Workspace } from '../../offline/workspace.ts';

const LATER: string[] = Object.values(AFTER_THE_COPY);
/** `apply` adds to these settings, and takes nothing out of them that it does not remember putting there. */
const LISTS = ['lifecycle', 'tags', 'notifications', 'aliases'];

const isUnset = (value: unknown): boolean => value === undefined || JSON.stringify(value) === '{"rules":[]}';

/** Makes the destination's configuration follow the source's, where nobody has changed it at the destination. */
export class ConfigurationFollower {
  readonly #to: Side;
  readonly #state: MigrationState;
  readonly #options: ApplyOptions;
  #there = new Map<string, Fields>();

  constructor(to: Side, state: MigrationState, options: ApplyOptions) {
    this.#to = to;
    this.#state = state;
    this.#options = options;
  }

  /** Reads how the items that runs have moved are now. */
  async look(): Promise<void> {
    const state = this.#state;
    const moved = Object.values(state.items);
    const tried = moved.map(({ kind, fields, seen }) => ({
      kind,
      fields: { ...fields, secretValues: { ...fields.secretValues, ...seen?.secretValues } },
    }));
    this.#there = await this.#read(tried);
    // If nothing that runs moved is there, the destination was replaced, and the migration starts again.
    if (moved.length > 0 && this.#there.size === 0) Object.assign(state, { ...emptyState(), secrets: state.secrets });
    if (state.isInferred) this.#correctInferred();
  }

  hasMoved(item: DescribedItem): boolean {
    return labelOf(item) in this.#state.items;
  }

  /** The buckets that runs have made, and whether each is still there. */
  buckets(): Map<string, boolean> {
    const moved = Object.entries(this.#state.items).filter(([, { kind, seen }]) => kind === 'Bucket' && seen);
    return new Map(moved.map(([label, { fields }]) => [fields.name, this.#there.has(label)]));
  }

  /** What a run has given the AccessKey of this name. */
  grantsOf(name: string): KeyGrant[] {
    const moved = Object.values(this.#state.items).find(
      ({ kind, fields }) => kind === 'AccessKey' && fields.name === name,
    );
    return (moved?.fields.grants ?? []) as KeyGrant[];
  }

  forgetBucket(name: string): void {
    delete this.#state.items[labelOf({ kind: 'Bucket', fields: { name } })];
  }

  /**
   * Every item that is or was at the source. Buckets that are not `proved` stay without what goes on after the
   * copy.
   */
  compare(source: DescribedItem[], isProved: (bucket: string) => boolean = () => true): MergedItem[] {
    const { items } = this.#state;
    const [labels, names] = [new Set(source.map(labelOf)), new Set(source.map(({ fields }) => fields.name))];
    const left = Object.values(items)
      .filter((item) => !labels.has(labelOf(item)) && (item.seen ?? this.#there.has(labelOf(item))))
      .map(afterLeaving)
      .map((item) => (item.kind === 'AccessKey' && names.has(item.fields.name) ? asReplaced(item) : item));
    const isGone = (kind: ItemKind, name: string): boolean => {
      const label = labelOf({ kind, fields: { name } });
      return items[label]?.seen !== undefined && !this.#there.has(label);
    };
    return [...source, ...left].map((item) => {
      const [{ kind }, fields, label] = [item, withoutReferences(item.fields, isGone), labelOf(item)];
      if (!items[label]?.seen && typeof fields.user === 'string' && isGone('User', fields.user))
        return { ...merge({ kind, fields }, { kind, fields, seen: fields }, undefined), clashes: ['user'] };
      // Its end takes a restart of the destination, which is for a person to decide.
      if (kind === 'IdentityProvider' && !labels.has(label) && this.#there.has(label))
        return { ...merge({ kind, fields }, items[label], this.#there.get(label)), clashes: ['removal'] };
      const before = items[label]?.seen ? items[label].fields : { name: fields.name };
      const now =
        kind === 'Bucket' && !isProved(fields.name)
          ? withParts(
              fields,
              LATER.filter((field) => !isUnset(fields[field])),
              before,
            )
          : fields;
      return merge({ kind, fields: now }, items[label], this.#there.get(label));
    });
  }

  /** `save` keeps the state, before the first write and after the last. */
  async follow(all: MergedItem[], save: () => void): Promise<void> {
    const { items } = this.#state;
    const due = all.filter(isDue);
    for (const { kind, source, follows, isNew } of due) {
      const label = labelOf({ kind, fields: source });
      items[label] = isNew ? { kind, fields: source } : { kind, fields: source, ...items[label], writing: follows };
    }
    save();
    const failed = due.length > 0 ? await this.#apply(due) : [];
    const hasFailed = ({ kind, fields }: MergedItem): boolean =>
      failed.some((result) => result.kind === 'ObjectStore' || (result.kind === kind && result.name === fields.name));
    const done = due.filter((item) => !hasFailed(item));
    for (const [label, fields] of await this.#read(done)) this.#there.set(label, fields);
    for (const item of all.filter((item) => !hasFailed(item))) {
      const there = this.#there.get(labelOf(item));
      if (there) items[labelOf(item)] = recordOf(item, items[labelOf(item)], there);
    }
    save();
    if (failed.length > 0)
      throw new UserError(
        ...failed.map((result) => block({ ...result, changes: [] }, false)),
        'The destination did not take its configuration. Mend that, and run this again.',
      );
  }

  #read(items: DescribedItem[]): Promise<Map<string, Fields>> {
    return ItemReader.read(this.#to.backend, items, this.#options.parallelism);
  }

  /** State that was inferred from manifests may be of a run that was cut off, so what is missing was never written. */
  #correctInferred(): void {
    const { items } = this.#state;
    this.#state.isInferred = false;
    for (const [label, item] of Object.entries(items)) {
      const there = this.#there.get(label);
      if (item.kind === 'EventTarget' && there) item.seen = withParts(item.fields, ['secret'], there);
      if (item.kind !== 'Bucket') continue;
      if (!there) delete items[label];
      else {
        const unset = LATER.filter((field) => isUnset(there[field]));
        item.fields = item.seen = withParts(item.fields, unset, there);
      }
    }
  }

  /** Resolves to the results of the items that failed. */
  async #apply(due: MergedItem[]): Promise<Result[]> {
    const { buckets } = this.#to.backend;
    const marks = new Map<string, string>();
    for (const item of due.filter(({ kind }) => kind === 'Bucket')) {
      const [mark] = (await buckets.findByName(item.fields.name))?.marks ?? [];
      if (mark) marks.set(item.fields.name, mark);
      if (!item.isNew) await this.#takeOff(item);
    }
    // A secret is written only when it is what follows.
    const written = due.map(({ kind, fields, follows }) => ({
      kind,
      fields:
        isKey({ kind, fields }) && !follows.includes('secret')
          ? { ...fields, secretValues: { accesskey: nameOnServer({ kind, fields }) } }
          : fields,
    }));
    const workspace = (): Promise<Workspace> => workspaceOf(draftOf(written), this.#to, { ...this.#options, marks });
    const { parallelism, timeout } = this.#options;
    const { results } = await applyAll(workspace, { parallelism, timeout, migration: 'moves' });
    return results.filter(({ error }) => error);
  }

  /** Takes off the bucket settings that the source no longer has, which `apply` would leave alone. */
  async #takeOff(item: MergedItem): Promise<void> {
    const { fields, follows } = item;
    const there = this.#there.get(labelOf(item));
    for (const { name, fields: own } of SETTINGS) {
      const access = this.#to.backend.settings[name] as SettingAccess<unknown> | undefined;
      if (!own.some((field) => follows.includes(partOf(field)) && there?.[field] !== undefined)) continue;
      if (name === 'versioning' && there?.versioningExclusions) await access?.write(fields.name, {});
      else if (LISTS.includes(name) || own.every((field) => fields[field] === undefined))
        await access?.write(fields.name, undefined, await access.read(fields.name));
    }
  }
}

/** A key that was replaced is renamed, with its Secret, so that the new key can have both names. */
function asReplaced({ kind, fields }: DescribedItem): DescribedItem {
  const name = `${fields.name}-replaced`;
  return { kind, fields: { ...fields, name, credsSecret: { name: `${fields.credsSecret?.name}-replaced` } } };
}
