#!/bin/sh
# Makes sure that Spark will find Java 17 or later. Usage: ensure-java.sh VIRTUAL_ENVIRONMENT
set -u
venv=$1

recent() {
    version=$("$1" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ]
}

recent "$venv/lib/jvm/bin/java" && exit 0
recent "${JAVA_HOME:+$JAVA_HOME/bin/}java" && exit 0

echo "Spark needs Java 17 or later. Trying to install it." >&2
if [ "$(id -u)" = 0 ] && [ -z "${JAVA_HOME:-}" ] && command -v apt-get >/dev/null; then
    apt-get update -qq && apt-get install -qq -y openjdk-17-jre-headless && recent java && exit 0
fi
for conda in micromamba mamba conda; do
    command -v $conda >/dev/null || continue
    $conda create -qy -p "$PWD/$venv/java" --override-channels -c conda-forge openjdk=17 &&
        ln -sfn ../java/lib/jvm "$venv/lib/jvm" && recent "$venv/lib/jvm/bin/java" && exit 0
done

case $(uname) in
    Darwin) command="brew install --cask temurin@17" ;;
    *) command="sudo apt-get install openjdk-17-jre-headless" ;;
esac
echo "Install Java with this command, then run make again:  $command" >&2
exit 1
