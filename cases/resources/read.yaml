title: Each resource can be read, and is well formed
for_each: resources
procedure: read-resource
