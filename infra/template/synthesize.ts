import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import {
  App,
  CfnParameter,
  type FileAssetLocation,
  type FileAssetSource,
  type ISynthesisSession,
  StackSynthesizer,
} from 'aws-cdk-lib';
import { SynthesisMessageLevel } from 'aws-cdk-lib/cx-api';
import { zipSync } from 'fflate';
import type { LoadedConfig } from '../../shared/config/load.js';
import { addStack } from '../stack.js';
import { BUCKET_PARAMETER, MODULE_FILE, TEMPLATE_FILE, zipName } from './files.js';
import { terraformModule } from './terraform.js';

/** Fixed, so that the same files give the same bytes. A zip's times are local, and Lambda must be able to read it all. */
const ZIP_ENTRY = { mtime: new Date(2000, 0, 1), os: 3, attrs: 0o100644 * 2 ** 16 };

function zipOf(folder: string): Uint8Array {
  const names = readdirSync(folder).sort();
  return zipSync(Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))])), ZIP_ENTRY);
}

/** Takes code from a bucket that the user names, in place of the one that `cdk bootstrap` makes. */
class PlainSynthesizer extends StackSynthesizer {
  readonly zips = new Map<string, Uint8Array>();

  constructor(private readonly outdir: string) {
    super();
  }

  addFileAsset({ sourceHash, fileName = '' }: FileAssetSource): FileAssetLocation {
    const objectKey = zipName(this.boundStack.stackName, sourceHash);
    this.zips.set(objectKey, zipOf(resolve(this.outdir, fileName)));
    return this.cloudFormationLocationFromFileAsset({ bucketName: `\${${BUCKET_PARAMETER}}`, objectKey });
  }

  addDockerImageAsset(): never {
    throw new Error('a plain template cannot hold an image');
  }

  synthesize(session: ISynthesisSession): void {
    this.synthesizeTemplate(session);
    this.emitArtifact(session);
  }
}

export interface PlainStack {
  /** By name, the module first. */
  files: Map<string, string | Uint8Array>;
  warnings: string[];
}

/** What the construct would deploy, as files that need neither the CDK nor its bootstrap. */
export function synthesizePlainStack(loaded: LoadedConfig): PlainStack {
  const app = new App();
  const synthesizer = new PlainSynthesizer(app.outdir);
  const stack = addStack(app, loaded, { synthesizer });
  new CfnParameter(stack, BUCKET_PARAMETER, {
    description: "The S3 bucket that holds the zips, in the stack's Region",
  });
  const { stackName, template, messages } = app.synth().getStackArtifact(stack.artifactId);
  return {
    files: new Map<string, string | Uint8Array>([
      [MODULE_FILE, terraformModule(stackName, [...synthesizer.zips.keys()].sort(), Object.keys(template.Outputs))],
      [TEMPLATE_FILE, `${JSON.stringify(template, null, 1)}\n`],
      ...synthesizer.zips,
    ]),
    warnings: messages
      .filter(({ level }) => level === SynthesisMessageLevel.WARNING)
      .map(({ entry }) => String(entry.data)),
  };
}
