"""Where promoted facts stand."""
