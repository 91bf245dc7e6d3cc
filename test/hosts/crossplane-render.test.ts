import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, test } from 'node:test';
import protobuf from 'protobufjs';
import { readStruct, writeStruct } from '../../functions/crossplane/struct.ts';
import { renderChart } from '../support/chart.ts';
import { startTenantry, stopAll } from '../support/processes.ts';
import { without } from '../support/tools.ts';
import { byName, CASES } from './cases.ts';

after(stopAll);

// Every field that is used here is length-delimited.
const message = (...fields) =>
  fields
    .reduce((writer, [number, bytes]) => writer.uint32((number << 3) | 2).bytes(bytes), protobuf.Writer.create())
    .finish();
function fieldsOf(bytes, wanted) {
  const [reader, found] = [protobuf.Reader.create(bytes), []];
  while (reader.pos < reader.len)
    if (reader.uint32() >>> 3 === wanted) found.push(reader.bytes());
    else reader.bytes();
  return found;
}
const struct = (object) => writeStruct(object).finish();
const objectIn = (bytes) => readStruct(protobuf.Reader.create(bytes), bytes.length);

test(
  "Crossplane's render engine gives each case's children and status",
  { skip: without('CROSSPLANE_BIN') },
  async () => {
    const chart = renderChart({ host: 'crossplane' });
    const [composition, xrd] = ['Composition', 'CompositeResourceDefinition'].map((kind) =>
      chart.find((object) => object.kind === kind),
    );
    const { port } = await startTenantry(['function', '--insecure']);
    for (const [reason, { tenant, children, related, names, phase }] of Object.entries(CASES)) {
      const composed = children.map((child) => {
        const annotations = {
          'crossplane.io/composition-resource-name': `tenantry.dev/${child.kind}/${child.metadata.name}`,
        };
        return { ...child, metadata: { ...child.metadata, annotations } };
      });
      const input = message(
        ...[
          [1, struct(tenant)],
          [2, struct(composition)],
          [8, struct(xrd)],
        ],
        [3, message([1, Buffer.from('function-tenantry')], [2, Buffer.from(`127.0.0.1:${port}`)])],
        ...[...composed.map((child) => [4, struct(child)]), ...related.map((object) => [5, struct(object)])],
      );
      const [output] = fieldsOf(
        execFileSync(process.env.CROSSPLANE_BIN, ['internal', 'render'], { input: message([2, input]) }),
        2,
      );
      const { status } = objectIn(fieldsOf(output, 1)[0]);
      const rendered = byName(fieldsOf(output, 2).map(objectIn)).map(
        ({ kind, metadata }) => `${kind} ${metadata.name.replace(/[0-9a-f]{10}$/, 'HASH')}`,
      );
      assert.deepEqual(
        [rendered, status.phase, status.conditions.find(({ type }) => type === 'Ready').status],
        [names, phase, phase === 'Ready' ? 'True' : 'False'],
        reason,
      );
    }
  },
);
