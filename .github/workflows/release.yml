# Publishes a tag such as v1.2.3: the npm packages, and a GitHub release with the command's archives.
# It needs the secret NPM_TOKEN. After a failure it can be run again.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: write
  id-token: write # for npm's provenance

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - name: Publish the platforms' packages, and then the one that depends on them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          echo "${registry#https:}:_authToken=\${NPM_TOKEN}" >>~/.npmrc
          version=${GITHUB_REF_NAME#v}
          case $version in *-*) tag=next ;; *) tag=latest ;; esac
          for archive in ./dist/loaner-playwright-[a-z]*.tgz "./dist/loaner-playwright-$version.tgz"; do
            name=$(basename "$archive" "-$version.tgz")
            if [ -z "$(npm view "$name@$version" version 2>/dev/null)" ]; then
              npm publish "$archive" --provenance --access public --tag "$tag"
            fi
          done
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*.tar.gz dist/SHA256SUMS
