import { CLI, mustRun, tempFile } from '../support/processes.ts';
import { medians, within } from './measure.ts';

const TENANT = `apiVersion: tenantry.dev/v1alpha1
kind: Tenant
metadata: { name: prod, namespace: storage }
spec:
  external: { backend: minio, endpoint: 'https://minio.example.com' }
  credsSecret: { name: root }
  buckets:
    - name: logs
      lifecycle: { rules: [{ id: expire, expiration: { days: 30 } }] }
    - name: assets
`;

export async function* startUp() {
  const file = tempFile('tenant.yaml', TENANT);
  const [bareMs, validateMs] = await medians(
    () => mustRun(process.execPath, ['-e', '0']),
    () => mustRun(process.execPath, [CLI, 'validate', file]),
  );
  yield within(3, '`validate` of a ten-line file', validateMs, '`node -e 0`', bareMs);
}
