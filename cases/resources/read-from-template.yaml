title: Each template can be read, for things that exist and for one that does not
for_each: templates
procedure: read-template
