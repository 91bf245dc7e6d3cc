import { asList, type JsonObject } from '../schemas/values/json.ts';
import { canonicalPolicy, EVERY_BUCKET } from '../s3-documents/policy.ts';

type Statement = Partial<Record<'Action' | 'NotAction' | 'Resource' | 'NotResource', string[]>> & { Effect?: string };

function reachOf({ Action = [], NotAction, Resource = [], NotResource }: Statement): string[] {
  const isEverything = NotAction !== undefined || Action.includes('*');
  const isEverywhere =
    NotResource !== undefined || Resource.some((arn) => [EVERY_BUCKET, `${EVERY_BUCKET}/*`].includes(arn));
  return [
    ...(isEverything || Action.some((action) => /^(admin|kms):/.test(action)) ? ['admin rights'] : []),
    ...(isEverything || Action.includes('s3:*') ? ['every S3 action'] : []),
    ...(isEverywhere ? ['access to every bucket'] : []),
  ];
}

/** In words, the sweeping rights that a policy allows. */
export function sweepingRightsIn(policy: JsonObject | undefined): string[] {
  const statements = asList(policy && canonicalPolicy(policy).Statement) as Statement[];
  return [...new Set(statements.filter(({ Effect }) => Effect === 'Allow').flatMap(reachOf))];
}

/** Those that `after` gives. One that `before` gave too counts only if `after` gives it through a new statement. */
export function newSweepingRights(before: JsonObject | undefined, after: JsonObject): string[] {
  const had = new Set(
    asList(before && canonicalPolicy(before).Statement).map((statement) => JSON.stringify(statement)),
  );
  const Statement = asList(canonicalPolicy(after).Statement).filter((statement) => !had.has(JSON.stringify(statement)));
  return sweepingRightsIn({ Statement });
}
