import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

interface Manifest {
  name: string;
  version: string;
  license?: string;
  author?: string | { name: string };
}

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[sc]e|copying|notice)/i;

function noticeOf(folder: string): string {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
  const texts = readdirSync(folder)
    .filter((file) => LEGAL_FILE.test(file))
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  if (!license && texts.length === 0) throw new Error(`${name} has no licence, so it cannot be bundled`);
  const by = typeof author === 'object' ? author.name : author;
  const heading = [`${name} ${version}`, license && `Licence: ${license}`, by && `Author: ${by}`];
  return [heading.filter(Boolean).join('\n'), ...texts].join('\n\n');
}

/** The licence and notices of each package that has code in the builds. */
export function licencesOf(builds: Metafile[]): string {
  const inputs = builds.flatMap(({ outputs }) => Object.values(outputs)).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(inputs.flatMap((path) => PACKAGE_FOLDER.exec(path)?.[0] ?? []));
  const notices = [...new Set([...folders].map(noticeOf))].sort();
  return `${['Tenantry includes code from these packages.', ...notices].join(`\n\n${'='.repeat(80)}\n\n`)}\n`;
}
