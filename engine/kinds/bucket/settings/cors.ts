import { demand } from '../../../../backends/capabilities.ts';
import type { CorsRule } from '../../../../schemas/browser-access.ts';
import { defined } from '../../../../schemas/json.ts';
import { distinctSorted, unlessEmpty } from './lists.ts';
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

/** It lets a browser send requests, and gives no access that a key does not. */
export const cors: BucketSetting<CorsRule[]> = {
  name: 'cors',
  fields: ['cors'],
  forTeams: 'open',
  fromSpec: (spec) => spec.cors,
  toSpec: (rules) => ({ cors: canonical(rules) }),
  check(rules, capabilities) {
    if (rules.length > 0) demand(capabilities, 'CORS rules', ['spec', 'cors']);
  },
  show: canonical,
  desiredValue: ({ declared }) => ({ value: unlessEmpty(declared) }),
};
