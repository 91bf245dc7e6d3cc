// The refusals that several kinds share.
import { forPlatformTeam, permanent, type Failure } from '../../failures/failure.ts';
import type { Permission } from '../tenancy/sharing.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';

export function alreadyExists(what: string, difference: string, permission: Permission = 'own'): Failure {
  // Only the store's own namespace may adopt.
  const fix = permission === 'own' ? 'set adopt: true to take it over' : "ask the store's owner to look at it";
  const message = `${what} already exists on the server, ${difference}: ${fix}, or choose another name`;
  return permanent('AlreadyExists', message).with({ fixBy: permission === 'own' ? undefined : 'PlatformTeam' });
}

/** For what a spec names without the Secret that it would take to make it. */
export function notOnServer(what: string, field: string): Failure {
  const message = `${what} is not on the server: correct the name, or give a credsSecret to have it made`;
  return permanent('NotOnServer', message, ['spec', field]);
}

/** Names the safe way first, and then the entry that accepts the risk. */
export function riskRefusal(risk: Risk, problem: string, safeWay: string): Failure {
  const message = `${problem}: ${safeWay}, or have the platform team add ${risk} to the store's acceptRisks`;
  return forPlatformTeam(permanent('RiskNotAccepted', message));
}
