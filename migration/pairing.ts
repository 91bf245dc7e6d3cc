// Opens one bucket on both servers, and makes sure that the destination's holds nobody else's data.
import type { Backend } from '../backends/contract/backend.ts';
import { UserError } from '../failures/user-error.ts';
import type { BucketEntry } from '../schemas/kinds/bucket/bucket.ts';
import type { BucketPair, Rules } from './bucket-pair.ts';
import type { MigrationState, OutFolder } from './state/folder.ts';
import { Journal } from './state/journal.ts';
import { holdsOtherData, placeOf } from './state/places.ts';

/** What the buckets of one run share. */
export interface RunContext {
  from: Backend;
  to: Backend;
  rules: Rules;
  folder: OutFolder;
  state: MigrationState;
  /** The state of the runs in the other direction. */
  opposite?: MigrationState;
  save: () => void;
}

/** Whether earlier runs, in either direction, were between these very two buckets. */
async function isKnownPlace(name: string, place: string, { from, to, state, opposite }: RunContext): Promise<boolean> {
  if (state.buckets[name]?.place === place) return true;
  const back = opposite?.buckets[name];
  return back !== undefined && back.place === (await placeOf(name, to, from)).place;
}

function otherData(name: string, from: Backend): UserError {
  const ifCopied = from.serverId ? '' : '. If an earlier run copied it, give --from the endpoint that it had then';
  return new UserError(
    `bucket ${name} already holds other data at the destination: pass the --out of the run that copied it, or empty it at the destination, or leave it out with --buckets${ifCopied}`,
  );
}

/** Throws if the bucket cannot be read, or is someone else's at the destination. Writes nothing. */
export async function pairOf(entry: BucketEntry, context: RunContext): Promise<BucketPair> {
  const [{ name }, { from, to, rules, folder, state }] = [entry, context];
  const [source, { stamp, place, copy }] = await Promise.all([from.objectsOf(name, false), placeOf(name, from, to)]);
  if (!source)
    throw new UserError(
      `bucket ${name}: no key may read it, and the source is never written to: allow one of its keys to read`,
    );
  const isKnown = copy !== undefined && (await isKnownPlace(name, place, context));
  const { wasCutOver, hadJob } = state.buckets[name] ?? {};
  const pair: BucketPair = {
    ...rules,
    name,
    source,
    destination: copy && (await to.objectsOf(name, false)),
    sourceCan: from.capabilities,
    destinationCan: to.capabilities,
    stamp,
    journal: new Journal(folder.journalOf(name), isKnown, rules.isWayBack),
    isVersioned: entry.versioning === true,
    hasObjectLock: entry.objectLock === true,
    encrypts: entry.encryption !== undefined,
    isNew: !copy,
    cutsOver: rules.final && !rules.isWayBack && !wasCutOver,
    hadJob: rules.share !== undefined || (isKnown && hadJob),
  };
  if (copy && !pair.destination && !(await to.buckets.emptySince(copy))) throw otherData(name, from);
  if (!isKnown && !rules.share && (await holdsOtherData(pair))) throw otherData(name, from);
  return pair;
}
