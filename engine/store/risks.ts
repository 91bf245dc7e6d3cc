import { forPlatformTeam, permanent, type Failure } from '../../failures/failure.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';

/** Names the safe way first, and then the entry that accepts the risk. */
export function riskRefusal(risk: Risk, problem: string, safeWay: string): Failure {
  const message = `${problem}: ${safeWay}, or have the platform team add ${risk} to the store's acceptRisks`;
  return forPlatformTeam(permanent('RiskNotAccepted', message));
}
