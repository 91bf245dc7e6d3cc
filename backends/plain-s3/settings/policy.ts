import { isDeepStrictEqual as equal } from 'node:util';
import { canonicalPolicy, portablePolicy } from '../../../s3-documents/policy.ts';
import { elements } from '../../../s3-documents/xml.ts';
import { asList, isObject, type JsonObject } from '../../../schemas/values/json.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { writeSubresource } from '../../s3/client.ts';
import { s3Settings } from '../../s3/settings/settings.ts';

/** Some servers take only the short way to name anyone. */
function withShortPrincipals(policy: JsonObject): JsonObject {
  const portable = portablePolicy(policy);
  const Statement = elements(portable, 'Statement').map((statement) =>
    equal(statement.Principal, { AWS: ['*'] }) ? { ...statement, Principal: '*' } : statement,
  );
  return { ...portable, Statement };
}

function withAccountsAsArns(principal: unknown): unknown {
  if (!isObject(principal) || principal.AWS === undefined) return principal;
  const AWS = asList(principal.AWS).map((name) =>
    typeof name === 'string' && /^\d{12}$/.test(name) ? `arn:aws:iam::${name}:root` : name,
  );
  return { ...principal, AWS };
}

/** AWS stores a principal that is an account's number as the ARN of that account's root. */
function asAwsStores(policy: JsonObject): JsonObject {
  const Statement = elements(policy, 'Statement').map((statement) => ({
    ...statement,
    Principal: withAccountsAsArns(statement.Principal),
    NotPrincipal: withAccountsAsArns(statement.NotPrincipal),
  }));
  return canonicalPolicy({ ...policy, Statement });
}

export function plainPolicy(client: ApiClient): SettingAccess<JsonObject> {
  return {
    ...s3Settings(client).policy,
    withoutDefaults: (shown, declared) =>
      isObject(declared) && equal(canonicalPolicy(shown), asAwsStores(declared)) ? declared : shown,
    async write(bucket, policy) {
      await client.send(writeSubresource(bucket, 'policy', policy && JSON.stringify(withShortPrincipals(policy))));
    },
  };
}
