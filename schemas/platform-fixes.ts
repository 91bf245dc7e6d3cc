import type { Reason } from './reasons.ts';

type Fix = [platformTeam: string, instead?: string];

const STORE: Fix = ['mend the store or its server'];

/** For an item outside its store's namespace: what only the platform team can do, and what its own team can do instead. */
const FIXES: Partial<Record<Reason, Fix>> = {
  WaitingForStore: ['create or mend the store', 'use one that tenantry stores lists'],
  WaitingForTier: ['declare or mend a tier', 'use one that tenantry stores lists'],
  WaitingForTarget: ['declare or mend an event target', 'use one that tenantry stores lists'],
  WaitingForMark: ['finish the migration', 'do without the data, by the annotation tenantry.dev/start-empty=true'],
  WaitingForSts: ['turn on or mend tenantry sts', 'remove serviceAccounts'],
  NotShared: ["change the store's sharing", 'remove the field named'],
  OverLimit: ['raise a limit', 'stay within what tenantry stores shows'],
  Unsupported: ['offer another backend', 'remove the field named'],
  NoKms: ['give the server a KMS', 'remove encryption'],
  PublicAccessBlocked: ['lift the block', 'remove anonymous'],
  AlreadyExists: ['adopt or remove what is there', 'choose another name'],
  OwnedByAnother: ['hand the bucket over', 'choose another name'],
  KeysNotIsolated: ['make the server keep keys apart'],
  RestartNeeded: ['restart the servers'],
  ClusterIdConflict: ['stop the other cluster, or change its id'],
  KubernetesUnavailable: ['restore the way from the worker to the API server'],
  InternalError: ["report it, with the worker's log"],
  Unreachable: STORE,
  UntrustedCertificate: STORE,
  ServerUnavailable: STORE,
  ServerChanged: STORE,
  UnexpectedReply: STORE,
  WrongBackend: STORE,
  WrongRegion: STORE,
  ClockSkew: STORE,
  InvalidCredentials: STORE,
  AccessDenied: STORE,
};

/** A store that fails gives its items its own reason, whichever that is. */
const ABOUT_ITS_STORE = /^ObjectStore \S+ (cannot be used now|has failed|is paused)/;

export function platformFix(reason: string, message: string): Fix | undefined {
  if (ABOUT_ITS_STORE.test(message)) return reason === 'Paused' ? ['end the pause'] : STORE;
  // That is for another team to change.
  if (message.includes('sharedWith')) return undefined;
  return Object.hasOwn(FIXES, reason) ? FIXES[reason as Reason] : undefined;
}
