import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { asStream, resource, secret, unique, valuesOf } from './manifests.ts';
import { tempDir, tenantry } from './processes.ts';

/** A Tenant of its own that `tenantry apply` provisions, with the Secrets that it writes. */
export function provisioned({ external, keys }, name = unique('prod')) {
  const file = join(tempDir(), 'keys.yaml');
  const run = async (verb, spec) => {
    const tenant = resource('Tenant', undefined, name, { external, credsSecret: { name: 'root' }, ...spec });
    const input = asStream([secret(undefined, 'root', keys), tenant]);
    const { code, stdout, stderr } = await tenantry([verb, '-', ...(verb === 'audit' ? [] : ['--secrets-out', file])], {
      input,
    });
    return { code, text: stdout + stderr };
  };
  const secretNamed = (wanted) => loadAll(readFileSync(file, 'utf8')).find(({ metadata }) => metadata.name === wanted);
  return {
    run,
    secretNamed,
    valuesIn: (wanted) => valuesOf(secretNamed(wanted)),
    /** It must work, and leave nothing for a second run. */
    async apply(spec) {
      const { code, text } = await run('apply', spec);
      assert.equal(code, 0, text);
      assert.match((await run('plan', spec)).text, /^No changes/m);
      return text;
    },
  };
}
