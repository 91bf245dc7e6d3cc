import { demand, type Capabilities } from '../../../../backends/contract/capabilities.ts';
import { permanent } from '../../../../failures/failure.ts';
import { asBrowsersSend, canBeSent, withLowerCaseHeaders, withOneOriginEach } from '../../../../s3-documents/cors.ts';
import type { CorsRule } from '../../../../schemas/kinds/bucket/browser-access.ts';
import { defined } from '../../../../schemas/values/json.ts';
import { distinctSorted, unlessEmpty } from '../../../../schemas/values/lists.ts';
import type { BucketSetting } from './setting.ts';

/** The rules keep their order, since the first that matches counts. */
function canonical(rules: CorsRule[] | undefined): CorsRule[] | undefined {
  return unlessEmpty(rules)?.map((rule) =>
    defined({
      ...rule,
      allowedOrigins: distinctSorted(rule.allowedOrigins),
      allowedMethods: distinctSorted(rule.allowedMethods),
      allowedHeaders: unlessEmpty(distinctSorted(rule.allowedHeaders)),
      exposeHeaders: unlessEmpty(distinctSorted(rule.exposeHeaders)),
    }),
  );
}

const FIELD = ['spec', 'cors'];

/** The same rules, in the form in which they work on this server. */
function forServer(rules: CorsRule[], { corsNeeds = [] }: Capabilities): CorsRule[] {
  const spelt = rules
    .map((rule) => ({ ...rule, allowedOrigins: rule.allowedOrigins.map(asBrowsersSend) }))
    .map((rule) => (corsNeeds.includes('lower-case headers') ? withLowerCaseHeaders(rule) : rule));
  return corsNeeds.includes('one origin in each rule') ? withOneOriginEach(spelt) : spelt;
}

function checkRule({ allowedOrigins, allowedHeaders = [] }: CorsRule, { title, corsNeeds = [] }: Capabilities): void {
  const origin = allowedOrigins.find((one) => !canBeSent(one));
  if (origin !== undefined) {
    const message = `no browser sends the origin ${origin}: write one in each entry, with its scheme, as in https://app.example.com`;
    throw permanent('InvalidSpec', message, FIELD);
  }
  const pattern = allowedHeaders.find((name) => name !== '*' && name.includes('*'));
  if (pattern !== undefined && corsNeeds.includes('whole names of headers')) {
    const message = `${title} matches no header to ${pattern}: list each name in allowedHeaders, or write "*"`;
    throw permanent('Unsupported', message, FIELD);
  }
}

/** It lets a browser send requests, and gives no access that a key does not. */
export const cors: BucketSetting<CorsRule[]> = {
  name: 'cors',
  fields: ['cors'],
  forTeams: 'open',
  fromSpec: (spec, { backend }) => spec.cors && forServer(spec.cors, backend.capabilities),
  toSpec: (rules) => ({ cors: canonical(rules) }),
  check(rules, capabilities) {
    if (rules.length > 0) demand(capabilities, 'CORS rules', FIELD);
    for (const rule of rules) checkRule(rule, capabilities);
  },
  show: canonical,
  desiredValue: ({ declared }) => ({ value: unlessEmpty(declared) }),
};
