import { elements, textOf, toXml } from '../../../s3-documents/xml.ts';
import type { CorsRule } from '../../../schemas/kinds/bucket/browser-access.ts';
import { asList, defined, type JsonObject } from '../../../schemas/values/json.ts';
import type { Keys } from '../../contract/backend.ts';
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
  const rules = elements(configuration, 'CORSRule').map(ruleIn);
  return unlessEmpty(rules);
}

export async function readCors(client: ApiClient, bucket: string, as?: Keys): Promise<CorsRule[] | undefined> {
  return corsRulesIn(await client.xml({ ...readSubresource(bucket, 'cors', 'NoSuchCORSConfiguration'), as }, ROOT));
}

export async function writeCors(
  client: ApiClient,
  bucket: string,
  rules: CorsRule[] | undefined,
  as?: Keys,
): Promise<void> {
  const CORSRule = rules?.map((rule) => ({
    ID: rule.id,
    AllowedOrigin: rule.allowedOrigins,
    AllowedMethod: rule.allowedMethods,
    AllowedHeader: rule.allowedHeaders,
    ExposeHeader: rule.exposeHeaders,
    MaxAgeSeconds: rule.maxAgeSeconds,
  }));
  await client.send({ ...writeSubresource(bucket, 'cors', CORSRule && toXml(ROOT, { CORSRule })), as });
}
