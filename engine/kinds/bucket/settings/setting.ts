import type { Setting } from '../../../../backends/contract/backend.ts';
import type { Capabilities } from '../../../../backends/contract/capabilities.ts';
import type { Failure } from '../../../../failures/failure.ts';
import type { BucketEntry, BucketStatus } from '../../../../schemas/kinds/bucket/bucket.ts';
import type { Permission } from '../../../tenancy/sharing.ts';
import type { Context } from '../../../loop/context.ts';
import type { Sharing } from '../../../../schemas/kinds/object-store/sharing.ts';
import type { Survey } from '../../../store/survey.ts';

/** What a setting's value is decided from. */
export interface SettingState<Value, Declared> {
  bucket: string;
  /** Undefined if the spec leaves the setting out, or if it cannot be read. */
  declared: Declared | undefined;
  isUnreadable: boolean;
  actual: Value | undefined;
  /** This setting's entries in `status.managed`. */
  managed: string[];
  status: BucketStatus;
  permission: Permission;
  /** The bucket bears our mark, and no status remembers what was applied to it. */
  isReclaimed: boolean;
  /** Known only when it matters. */
  objectLock: boolean | undefined;
  /** What `waitsFor` found. */
  waits: Map<string, Failure>;
}

export interface DesiredValue<Value> {
  /** Undefined takes the setting off. */
  value: Value | undefined;
  /** Its entries in `status.managed`: its name, or `<name>.<part>`. By default its name, while it is declared and on. */
  manages?: string[];
  facts?: BucketStatus;
  /** The writes that must succeed first, and the value while one of them cannot. */
  needs?: { ids: string[]; without: Value | undefined };
  /** A part that no read shows, such as a secret key. The status says `before` as it is sent, and `after` once it is taken. */
  unseen?: { id: string; label?: string; isInPlace: boolean; before: BucketStatus; after: BucketStatus };
  /** Why it does not work, even where it is as declared. */
  obstacle?: Failure;
}

/** The fields of a spec that declare a setting. Any other says who may set it in `permission.ts`. */
export type SettingField =
  | Extract<keyof BucketEntry, Setting>
  | 'anonymous'
  | 'objectLockConfiguration'
  | 'versioningExclusions'
  | 'quota.objects';

/** Who put a value on a team's bucket. `unknown`: the bucket was reclaimed, and no status remembers. */
export type Origin = 'team' | 'unknown' | 'someone else';

/**
 * For a setting that gives access, and that a team has only as far as the store's `sharing` says. A namespace with no
 * place there, and a Bucket that is deleted, have the empty `sharing`.
 */
export interface Restriction<Value> {
  /** What ends with it, in words that "bucket <name>" can follow. */
  access: string;
  /** Why a team may not ask for what its spec says. */
  refusal(spec: BucketEntry, sharing: Sharing): { field: keyof BucketEntry; why: string } | undefined;
  /** The value, less what a team may not have. */
  allowed(value: Value | undefined, sharing: Sharing, origin: Origin): Value | undefined;
}

/** All that the engine knows of one bucket setting. Its wire format is in each backend that has it. */
export interface BucketSetting<Value = unknown, Declared = Value> {
  name: Setting;
  /** The fields of a spec that declare it. Changes are shown under the first. */
  fields: SettingField[];
  /** Whether namespaces other than the store's may have it. What is `open` gives nobody access, and so stays with them. */
  forTeams: 'open' | 'closed' | Restriction<Value>;
  /** Undefined if the spec leaves it out. */
  fromSpec(spec: BucketEntry, context: Context): Declared | undefined | Promise<Declared | undefined>;
  toSpec(value: Value | undefined, bucket: string, survey: Survey): Partial<BucketEntry>;
  /** Throws if the backend lacks what is declared. */
  check(declared: Declared, capabilities: Capabilities): void;
  /** As a spec would write it. Two values mean the same if they show the same. By default, the value. */
  show?(value: Value | undefined, bucket: string): unknown;
  /** The field that a change to that value is shown under, if not the first. */
  labelOf?(shown: unknown): string;
  /** The entries of `status.managed` that would make all of the value ours. By default, its name. */
  entriesFor?(value: Value | undefined): string[];
  /** Whether to read it even though it is neither declared nor managed. */
  isWatched?(permission: Permission, isReclaimed: boolean): boolean;
  /** By name, what the declared value refers to and cannot have yet. */
  waitsFor?(declared: Declared, context: Context, bucket: string): Promise<Map<string, Failure>>;
  /** What it should be. By default, what is declared. */
  desiredValue?(state: SettingState<Value, Declared>): DesiredValue<Value>;
  /** While that cannot be written: the actual value, less the harm that the spec no longer asks for. */
  fallback?(state: SettingState<Value, Declared>): Value | undefined;
  protects?(before: Value | undefined, after: Value | undefined): boolean;
  /** Whether the change only mends how an earlier release stored the value, and so is no drift. */
  isExpected?(before: Value | undefined, after: Value | undefined): boolean;
  /** `keepsVersions`: some key is kept from erasing the bucket's versions. */
  risk?(before: Value | undefined, after: Value | undefined, keepsVersions?: boolean): string | undefined;
}

/** For `waitsFor`: asks of each name in turn why it cannot be had yet. */
export async function waitsAmong(
  names: Iterable<string>,
  whyMissing: (name: string, context: Context) => Promise<Failure | undefined>,
  context: Context,
): Promise<Map<string, Failure>> {
  const waits = new Map<string, Failure>();
  for (const name of names) {
    const why = await whyMissing(name, context);
    if (why) waits.set(name, why);
  }
  return waits;
}
