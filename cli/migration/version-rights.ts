import type { Capabilities } from '../../backends/capabilities.ts';
import { namesAction } from '../../s3-documents/evaluate.ts';
import { canonicalPolicy } from '../../s3-documents/policy.ts';
import { asList, defined, type JsonObject } from '../../schemas/json.ts';

/** By the action on an object, how to deny it on an old version. MinIO asks about no action of its own for reading one. */
const DENIALS = {
  's3:GetObject': { Action: ['s3:GetObject'], Condition: { StringNotEquals: { 's3:versionid': [''] } } },
  's3:DeleteObject': { Action: ['s3:DeleteObjectVersion'] },
};

/** The policy, with a denial of each right to old versions that it would give only at the destination. */
export function withSameVersionRights(policy: JsonObject, source: Capabilities, destination: Capabilities): JsonObject {
  if (source.rightsCoverVersions ?? !destination.rightsCoverVersions) return policy;
  const allowing = (asList(canonicalPolicy(policy).Statement) as JsonObject[]).filter(
    ({ Effect }) => Effect === 'Allow',
  );
  const denials = Object.entries(DENIALS).flatMap(([action, denial]) => {
    const resourcesOf = ({ Resource, NotResource }: JsonObject): string => JSON.stringify([Resource, NotResource]);
    const withVersions = allowing.filter((statement) => namesAction(statement, `${action}Version`)).map(resourcesOf);
    return allowing
      .filter((statement) => namesAction(statement, action) && !withVersions.includes(resourcesOf(statement)))
      .map(({ Resource, NotResource }) => defined({ Effect: 'Deny', ...denial, Resource, NotResource }));
  });
  return denials.length > 0 ? { ...policy, Statement: [...asList(policy.Statement), ...denials] } : policy;
}
