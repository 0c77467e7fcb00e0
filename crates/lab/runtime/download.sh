# Downloads $URL to $FILE. curl reads the URL from a pipe, since other users can see its arguments.
printf 'url = "%s"\n' "$URL" | curl --silent --show-error --fail --location --globoff --output "$FILE" --config -
