import type { Reason } from './reasons.ts';
import type { Cause } from '../status.ts';

const only = (what: string, instead = 'Ask for help'): string => `${instead}: only the platform team can ${what}`;

const STORE = only('mend the store or its server');

/** For an item outside its store's namespace: what its own team can do, and what it cannot. */
const FIXES: Partial<Record<Reason, string>> = {
  WaitingForStore: only('create or mend one', 'Use a store that tenantry stores lists as Ready'),
  WaitingForTier: only('declare or mend one', 'Use a tier that tenantry stores lists'),
  WaitingForTarget: only('declare or mend one', 'Use an event target that tenantry stores lists'),
  WaitingForMark: only(
    'finish the migration',
    'Wait, or start without the data by the annotation tenantry.dev/start-empty=true',
  ),
  WaitingForSts: only('turn on or mend tenantry sts', 'Ask for help, or remove serviceAccounts'),
  NotShared: only("change the store's sharing", 'Keep to what tenantry stores lists'),
  OverLimit: only('raise a limit', 'Stay within what tenantry stores shows'),
  Unsupported: only('offer another backend', 'Keep to the features that tenantry stores lists'),
  NoKms: only('give the server a KMS', 'Remove encryption'),
  PublicAccessBlocked: only('lift the block', 'Remove anonymous'),
  AlreadyExists: only('adopt or remove what is there', 'Choose another name'),
  OwnedByAnother: only('hand the bucket over'),
  KeysNotIsolated: only('make the server keep keys apart'),
  RestartNeeded: only('restart the servers'),
  ClusterIdConflict: only('stop the other cluster, or change its id'),
  KubernetesUnavailable: only('restore the way from the worker to the API server'),
  InternalError: only("read the worker's log"),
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

export function platformFix(reason: string, { fixBy, isOfStore }: Cause = {}): string | undefined {
  // A store that fails gives its items its own reason, whichever that is.
  if (isOfStore) return reason === 'Paused' ? only('end the pause') : STORE;
  // Other refusals are of fields that no sharing opens, or are another team's to lift.
  if (reason === 'NotShared' && fixBy !== 'PlatformTeam') return undefined;
  return Object.hasOwn(FIXES, reason) ? FIXES[reason as Reason] : undefined;
}
