import type { EventTargetType } from '../../schemas/kinds/event-target/event-target.ts';

/** Stands for a secret that is set, on a server that does not show it. */
export const HIDDEN = '*redacted*';

/** The fields of a spec as text, with `token`, `username` and `password` from its Secret. Empty is not set. */
export type TargetValues = Record<string, string>;

export interface EventTargetFacts {
  name: string;
  /** It may be a type that no spec can declare. */
  type: string;
  enabled: boolean;
  /** It comes from the server's variables, so no call changes it. */
  isFixed: boolean;
  /** Only the values that differ from the server's defaults. */
  values: TargetValues;
  /** The settings that no field expresses and that differ from the defaults, under the server's own names. */
  others: Record<string, string>;
}

export interface TargetName {
  name: string;
  type: EventTargetType;
}

export interface EventTargetChange extends TargetName {
  /** Values that are not named here stay as they are. */
  values: TargetValues;
}

/** For a server that saves a change to its targets, and loads it only when it starts. */
export interface RestartApi {
  /** The uptime of whichever of its servers has run the longest. */
  uptimeMs(): Promise<number>;
  /** Restarts all its servers at once. Resolves when they answer again. */
  restart(): Promise<void>;
  /** Whether we have just removed the target, which no list shows before the restart. */
  wasRemoved(target: TargetName): boolean;
}

export interface EventTargetApi {
  /** As the running server has them. */
  list(fresh: boolean): Promise<EventTargetFacts[]>;
  /** Why the server cannot deliver to it now, in words. */
  whyDown(target: EventTargetFacts): Promise<string | undefined>;
  write(change: EventTargetChange): Promise<void>;
  remove(target: TargetName): Promise<void>;
  restarts?: RestartApi;
}

/** Where the server's audit log goes. A change needs no restart. */
export interface AuditTargetApi extends Omit<EventTargetApi, 'restarts'> {
  types: readonly EventTargetType[];
  /** The values of an event target, as an audit target must have them to act the same. */
  asStored(values: TargetValues): TargetValues;
}
