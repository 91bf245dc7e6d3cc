import { elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import type { CorsRule } from '../../../schemas/kinds/bucket/browser-access.ts';
import { asList, defined, type JsonObject } from '../../../schemas/values/json.ts';
import type { Keys, SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readSubresource, writeSubresource } from '../client.ts';
import { unlessEmpty } from '../../../schemas/values/lists.ts';

const ROOT = 'CORSConfiguration';

function ruleIn(rule: JsonObject): CorsRule {
  const texts = (name: string): string[] => asList(rule[name]).map(String);
  const maxAge = typeof rule.MaxAgeSeconds === 'number' ? String(rule.MaxAgeSeconds) : textOf(rule, 'MaxAgeSeconds');
  return defined({
    id: textOf(rule, 'ID') || undefined,
    allowedOrigins: texts('AllowedOrigin'),
    allowedMethods: texts('AllowedMethod') as CorsRule['allowedMethods'],
    allowedHeaders: texts('AllowedHeader'),
    exposeHeaders: texts('ExposeHeader'),
    maxAgeSeconds: maxAge ? Number(maxAge) : undefined,
  });
}

export function corsRulesIn(configuration: JsonObject | undefined): CorsRule[] | undefined {
  return unlessEmpty(elements(configuration, 'CORSRule').map(ruleIn));
}

const s3RuleOf = (rule: CorsRule): object => ({
  ID: rule.id,
  AllowedOrigin: rule.allowedOrigins,
  AllowedMethod: rule.allowedMethods,
  AllowedHeader: rule.allowedHeaders,
  ExposeHeader: rule.exposeHeaders,
  MaxAgeSeconds: rule.maxAgeSeconds,
});

/** `as`: a key to use in place of the root key. */
export function s3Cors(client: ApiClient, as?: Keys): SettingAccess<CorsRule[]> {
  return {
    read: async (bucket) =>
      corsRulesIn(await client.xml({ ...readSubresource(bucket, 'cors', 'NoSuchCORSConfiguration'), as }, ROOT)),
    async write(bucket, rules) {
      const body = rules && toXml(ROOT, { CORSRule: rules.map(s3RuleOf) });
      await client.send({ ...writeSubresource(bucket, 'cors', body), as });
    },
  };
}
